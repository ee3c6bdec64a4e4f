"""Arrange a look's pieces as they are worn, at one scale, beside its title and colours."""

from collections.abc import Sequence
from itertools import zip_longest

from ..images.colour import format_hex
from ..images.font import load_font, wrap_text
from ..images.preprocessing import STUDIO_GREY, WHITE, Colour
from ..text.slots import Slot
from .page import PAGE_SIZES, Bitmap, Box, Page, PageFormat, Rectangle, TextLine
from .piece import Piece

# Widths and heights in centimetres. A piece is scaled to the largest size that fits one of them.
_SLOT_SIZES: dict[Slot, list[tuple[float, float]]] = {
    "top": [(70, 66)],
    "bottom": [(46, 100)],
    "dress": [(70, 135)],
    "jacket": [(78, 72), (52, 115)],  # a short jacket, a long coat
    "shoes": [(50, 42)],
    "bag": [(48, 50)],
    "accessory": [(36, 36)],
}
_SIDE_SLOTS: tuple[Slot, ...] = ("accessory", "bag", "shoes")  # from top to bottom
_PANEL_WIDTH, _MARGIN, _GAP = 215, 28, 14
_MIN_COLUMN_WIDTH, _MAX_COLUMN_GAP = 105, 44
_LABEL_SIZE, _LABEL_HEIGHT, _PRODUCT_HEIGHT = 9.5, 32, 42
_SWATCH_SIZE = 26
_LINE_SPACING = 1.25
_MEASURING_SIZE = 100  # glyph widths are rounded to pixels, so text is measured at a large size
_DARK, _MUTED, _OUTLINE = (30, 30, 30), (105, 105, 105), (214, 214, 214)

Column = list[Piece]


def lay_out_page(pieces: Sequence[Piece], title: str, caption: str, format: PageFormat) -> Page:
    page = Page(*PAGE_SIZES[format])
    page.elements.append(Rectangle(Box(0, 0, page.width, page.height), STUDIO_GREY))
    _add_panel(page, pieces, title, caption)
    left: float = _PANEL_WIDTH + _MARGIN
    area = Box(left, _MARGIN, page.width - left - _MARGIN, page.height - 1.5 * _MARGIN)
    columns = _assign_columns(pieces)
    scale = _find_scale(columns, area)
    widths = [_get_column_width(column, scale, area.width / len(columns)) for column in columns]
    gap = min(_MAX_COLUMN_GAP, (area.width - sum(widths)) / len(columns))
    left += (area.width - sum(widths) - gap * (len(columns) - 1)) / 2
    height = max(_get_column_height(column, scale) for column in columns)
    top = area.top + (area.height - height) / 2
    for column, width in zip(columns, widths, strict=True):
        _add_column(page, column, Box(left, top, width, height), scale)
        left += width + gap
    return page


def _assign_columns(pieces: Sequence[Piece]) -> list[Column]:
    """From left to right: jackets, dresses, each top over a bottom, and the small pieces."""
    by_slot = {slot: [piece for piece in pieces if piece.slot == slot] for slot in _SLOT_SIZES}
    pairs = zip_longest(by_slot["top"], by_slot["bottom"])
    small_pieces = [piece for slot in _SIDE_SLOTS for piece in by_slot[slot]]
    side_count = -(-len(small_pieces) // 3)
    return [
        *([piece] for piece in by_slot["jacket"] + by_slot["dress"]),
        *([piece for piece in pair if piece] for pair in pairs),
        *(small_pieces[index::side_count] for index in range(side_count)),
    ]


def _get_size(piece: Piece, scale: float) -> tuple[float, float]:
    (width, height), limits = piece.cutout.size, _SLOT_SIZES[piece.slot]
    factor = scale * max(min(limit[0] / width, limit[1] / height) for limit in limits)
    return width * factor, height * factor


def _get_footer_height(piece: Piece) -> float:
    return _LABEL_HEIGHT + (_PRODUCT_HEIGHT if piece.product else 0)


def _get_column_height(column: Column, scale: float) -> float:
    return sum(_get_size(piece, scale)[1] + _get_footer_height(piece) for piece in column)


def _get_column_width(column: Column, scale: float, available_width: float) -> float:
    label_width = min(_MIN_COLUMN_WIDTH, available_width - 2 * _GAP)
    return max(label_width, *(_get_size(piece, scale)[0] for piece in column))


def _find_scale(columns: Sequence[Column], area: Box) -> float:
    """Return the largest scale, in points per centimetre, at which the columns fit in `area`."""
    scale, available_width = area.height / 110, area.width / len(columns)
    while True:
        width = sum(_get_column_width(column, scale, available_width) + _GAP for column in columns)
        height = max(_get_column_height(column, scale) for column in columns)
        if width <= area.width and height <= area.height:
            return scale
        scale *= 0.99


def _add_column(page: Page, column: Column, box: Box, scale: float) -> None:
    """Clothes hang from the top. Small pieces and a lone bottom stand on the bottom edge."""
    top, spare_height = box.top, box.height - _get_column_height(column, scale)
    gap = min(2 * _GAP, spare_height / len(column)) if column[0].slot in _SIDE_SLOTS else 0
    if column[0].slot in (*_SIDE_SLOTS, "bottom"):
        top += spare_height - gap * (len(column) - 1)
    for piece in column:
        width, height = _get_size(piece, scale)
        left = box.left + (box.width - width) / 2
        page.elements.append(Bitmap(Box(left, top, width, height), piece.cutout))
        label_box = Box(box.left, top + height + 5, box.width, 0)
        bottom = _add_text(page, piece.label, label_box, _LABEL_SIZE, _DARK, 2, is_centred=True)
        if piece.product:
            _add_product(page, piece, Box(box.left, bottom + 3, box.width, _PRODUCT_HEIGHT - 6))
        top += height + _get_footer_height(piece) + gap


def _add_product(page: Page, piece: Piece, box: Box) -> None:
    assert piece.product
    (name, thumbnail), width = piece.product, min(box.width, 1.2 * _MIN_COLUMN_WIDTH)
    left, thumbnail_width = box.left + (box.width - width) / 2, box.height * 0.75
    page.elements.append(Rectangle(Box(left, box.top, width, box.height), WHITE))
    page.elements.append(Bitmap(Box(left, box.top, thumbnail_width, box.height), thumbnail))
    text_box = Box(left + thumbnail_width + 4, box.top + 4, width - thumbnail_width - 6, 0)
    top = _add_text(page, "Nearest product", text_box, 6, _MUTED, 1)
    _add_text(page, name, text_box._replace(top=top), 7, _DARK, 2)


def _add_panel(page: Page, pieces: Sequence[Piece], title: str, caption: str) -> None:
    page.elements.append(Rectangle(Box(0, 0, _PANEL_WIDTH, page.height), WHITE))
    box = Box(_MARGIN, _MARGIN + 4, _PANEL_WIDTH - 2 * _MARGIN, 0)
    bottom = _add_text(page, title or caption, box, 21, _DARK, 3)
    _add_text(page, caption if title else "", box._replace(top=bottom + 6), 11, _MUTED, 5)
    row_height, text_left = _SWATCH_SIZE + 9, box.left + _SWATCH_SIZE + 9
    for index, piece in enumerate(pieces):
        top = page.height - _MARGIN - (len(pieces) - index) * row_height + 9
        for inset, colour in ((0, _OUTLINE), (0.5, piece.colour)):
            side = _SWATCH_SIZE - 2 * inset
            page.elements.append(Rectangle(Box(box.left + inset, top + inset, side, side), colour))
        text_box = Box(text_left, top + 2, _PANEL_WIDTH - text_left - 8, 0)
        top = _add_text(page, format_hex(piece.colour), text_box, _LABEL_SIZE, _DARK, 1)
        _add_text(page, piece.label, text_box._replace(top=top), 8, _MUTED, 1)


def _add_text(
    page: Page,
    text: str,
    box: Box,
    size: float,
    colour: Colour,
    max_lines: int,
    is_centred: bool = False,
) -> float:
    """Wrap `text` to the width of `box`, and return the y coordinate below its last line."""
    font, scale, top = load_font(_MEASURING_SIZE), size / _MEASURING_SIZE, box.top
    for line in wrap_text(text, font, box.width / scale, max_lines):
        indent = (box.width - scale * font.getlength(line)) / 2 if is_centred else 0
        page.elements.append(TextLine(box.left + indent, top + size, line, size, colour))
        top += _LINE_SPACING * size
    return top

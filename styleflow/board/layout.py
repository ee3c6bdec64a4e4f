"""Arrange a look's pieces as they are worn, at one scale, beside its title and colours."""

from collections.abc import Sequence
from itertools import zip_longest

from ..images.colour import format_hex
from ..images.preprocessing import STUDIO_GREY, WHITE
from ..text.categories import find_category, get_silhouette
from ..text.slots import Slot
from .page import (
    ACCENT,
    DARK,
    MUTED,
    PAGE_SIZES,
    Box,
    Page,
    PageFormat,
    Paragraph,
    Rectangle,
    measure_paragraphs,
)
from .piece import CONCEPT_MARK, Piece

# Widths and heights in centimetres. A piece is scaled to the largest size that fits one of them.
_SLOT_SIZES: dict[Slot, list[tuple[float, float]]] = {
    "top": [(70, 66)],
    "bottom": [(46, 100), (58, 58)],  # a long skirt, a short or flared one
    "dress": [(70, 135)],
    "jacket": [(78, 72), (52, 115)],  # a short jacket, a long coat
    "shoes": [(36, 27), (20, 38)],  # up to an ankle boot, a knee boot
    "bag": [(42, 46)],
    "accessory": [(32, 32)],
}
_LONG_LEGS_SIZE = (80, 100)  # trousers are as long with their legs apart as together
_SIDE_SLOTS: tuple[Slot, ...] = ("accessory", "bag", "shoes")  # from top to bottom
_PANEL_WIDTH, _MARGIN, _GAP = 215, 28, 14
_MAX_LABEL_WIDTH, _MAX_COLUMN_GAP = 130, 44
_LABEL_SIZE, _MAX_LABEL_HEIGHT, _FOOTER_PADDING, _PRODUCT_HEIGHT = 9.5, 84, 18, 42
_SWATCH_SIZE = 26

Column = list[Piece]


def lay_out_page(pieces: Sequence[Piece], title: str, caption: str, format: PageFormat) -> Page:
    page = Page(*PAGE_SIZES[format])
    page.elements.append(Rectangle(Box(0, 0, page.width, page.height), STUDIO_GREY))
    _add_panel(page, pieces, title, caption)
    left: float = _PANEL_WIDTH + _MARGIN
    area = Box(left, _MARGIN, page.width - left - _MARGIN, page.height - 1.5 * _MARGIN)
    columns = _assign_columns(pieces)
    label_width = min(_MAX_LABEL_WIDTH, area.width / len(columns) - 1.5 * _GAP)
    scale = _find_scale(columns, area, label_width)
    widths = [_get_column_width(column, scale, label_width) for column in columns]
    gap = min(_MAX_COLUMN_GAP, (area.width - sum(widths)) / len(columns))
    left += (area.width - sum(widths) - gap * (len(columns) - 1)) / 2
    height = max(_get_column_height(column, scale, label_width) for column in columns)
    top = area.top + (area.height - height) / 2
    for column, width in zip(columns, widths, strict=True):
        _add_column(page, column, Box(left, top, width, height), scale, label_width)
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
    if piece.slot == "bottom" and get_silhouette(find_category(piece.label)) == "long legs":
        limits = [_LONG_LEGS_SIZE]
    factor = scale * max(min(limit[0] / width, limit[1] / height) for limit in limits)
    return width * factor, height * factor


def _list_paragraphs(piece: Piece) -> list[Paragraph]:
    return [
        (piece.label, _LABEL_SIZE, DARK),
        (piece.price, _LABEL_SIZE, DARK),
        (piece.details, 7.5, MUTED),
        (CONCEPT_MARK if piece.is_concept else "", 7, ACCENT),
    ]


def _get_footer_height(piece: Piece, label_width: float) -> float:
    label_height = sum(measure_paragraphs(_list_paragraphs(piece), label_width))
    product_height = _PRODUCT_HEIGHT if piece.product else 0
    return min(label_height, _MAX_LABEL_HEIGHT) + product_height + _FOOTER_PADDING


def _get_column_height(column: Column, scale: float, label_width: float) -> float:
    return sum(_get_size(p, scale)[1] + _get_footer_height(p, label_width) for p in column)


def _get_column_width(column: Column, scale: float, label_width: float) -> float:
    return max(label_width, *(_get_size(piece, scale)[0] for piece in column))


def _find_scale(columns: Sequence[Column], area: Box, label_width: float) -> float:
    """Return the largest scale, in points per centimetre, at which the columns fit in `area`."""
    scale = area.height / 110
    for column in columns:
        footer_height = _get_column_height(column, 0, label_width)
        image_height = sum(_get_size(piece, 1)[1] for piece in column)
        scale = min(scale, (area.height - footer_height) / image_height)
    while sum(_get_column_width(c, scale, label_width) + _GAP for c in columns) > area.width:
        scale *= 0.99
    return scale


def _add_column(page: Page, column: Column, box: Box, scale: float, label_width: float) -> None:
    """Clothes hang from the top. Small pieces and a lone bottom stand on the bottom edge."""
    top, spare_height = box.top, box.height - _get_column_height(column, scale, label_width)
    gap = min(2 * _GAP, spare_height / len(column)) if column[0].slot in _SIDE_SLOTS else 0
    if column[0].slot in (*_SIDE_SLOTS, "bottom"):
        top += spare_height - gap * (len(column) - 1)
    label_left = box.left + (box.width - label_width) / 2
    for piece in column:
        height = _get_size(piece, scale)[1]
        page.add_image(piece.cutout, Box(box.left, top, box.width, height))
        label_box = Box(label_left, top + height + 5, label_width, _MAX_LABEL_HEIGHT)
        bottom = page.add_paragraphs(_list_paragraphs(piece), label_box, is_centred=True)
        if piece.product:
            _add_product(page, piece, Box(label_left, bottom + 3, label_width, _PRODUCT_HEIGHT - 6))
        top += height + _get_footer_height(piece, label_width) + gap


def _add_product(page: Page, piece: Piece, box: Box) -> None:
    assert piece.product
    name, thumbnail = piece.product
    indent = box.height * 0.75 if thumbnail else 0
    page.elements.append(Rectangle(box, WHITE))
    if thumbnail:
        page.add_image(thumbnail, box._replace(width=indent))
    text_box = Box(box.left + indent + 4, box.top + 3, box.width - indent - 6, box.height - 5)
    page.add_paragraphs([("Nearest product", 6, MUTED), (name, 7, DARK)], text_box)


def _add_panel(page: Page, pieces: Sequence[Piece], title: str, caption: str) -> None:
    page.elements.append(Rectangle(Box(0, 0, _PANEL_WIDTH, page.height), WHITE))
    row_height, text_left = _SWATCH_SIZE + 9, _MARGIN + _SWATCH_SIZE + 9
    top = page.height - _MARGIN - len(pieces) * row_height + 9
    box = Box(_MARGIN, _MARGIN + 4, _PANEL_WIDTH - 2 * _MARGIN, 0.6 * (top - _MARGIN))
    bottom = page.add_text(title or caption, box, 21) + 6
    caption_box = box._replace(top=bottom, height=top - bottom - _GAP)
    page.add_text(caption if title else "", caption_box, 11, MUTED)
    for piece in pieces:
        page.add_swatch(piece.colour, _MARGIN, top, _SWATCH_SIZE)
        text_box = Box(text_left, top + 1, _PANEL_WIDTH - text_left - 8, row_height - 18)
        bottom = page.add_text(format_hex(piece.colour), text_box, _LABEL_SIZE)
        page.add_text(piece.short_label, text_box._replace(top=bottom), 8, MUTED)
        top += row_height

"""Pages with a grid of captioned images, such as a line sheet."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..images.preprocessing import STUDIO_GREY, Colour
from .bitmap import CompressedImage
from .page import ACCENT, DARK, MUTED, PAGE_SIZES, Box, Page, PageFormat, Rectangle

_COLUMN_COUNT, _MAX_ROW_COUNT = 4, 2
_MARGIN, _HEADER_HEIGHT, _GAP, _PADDING = 28, 40, 14, 9
_TEXT_HEIGHT, _MAX_ASPECT_RATIO, _SWATCH_SIZE = 66, 1.5, 13


@dataclass(frozen=True)
class Tile:
    image: CompressedImage
    heading: str
    details: Sequence[str] = ()  # a paragraph each; an empty one is omitted
    colour: Colour | None = None  # of a swatch in the image's corner
    badge: str = ""  # a word in the opposite corner
    price: str = ""
    scale: float = 1  # the fraction of the height that the image may fill


def lay_out_tiles(tiles: Sequence[Tile], title: str, format: PageFormat = "16:9") -> list[Page]:
    pages, (width, height) = [], PAGE_SIZES[format]
    row_count = 1 if len(tiles) <= _COLUMN_COUNT else _MAX_ROW_COUNT
    tile_width = (width - 2 * _MARGIN + _GAP) / _COLUMN_COUNT - _GAP
    tile_height = (height - 1.5 * _MARGIN - _HEADER_HEIGHT) / row_count
    image_height = min(tile_height - _TEXT_HEIGHT, _MAX_ASPECT_RATIO * tile_width)
    for index, tile in enumerate(tiles):
        row, column = divmod(index % (row_count * _COLUMN_COUNT), _COLUMN_COUNT)
        if row == column == 0:
            pages.append(Page(width, height))
            pages[-1].add_text(title, Box(_MARGIN, _MARGIN, width - 2 * _MARGIN, 32), 18)
        left = _MARGIN + column * (tile_width + _GAP)
        top = _MARGIN + _HEADER_HEIGHT + row * tile_height
        _add_tile(pages[-1], tile, Box(left, top, tile_width, image_height))
    return pages


def _add_tile(page: Page, tile: Tile, box: Box) -> None:
    """The image fills `box`, and the text is below it."""
    page.elements.append(Rectangle(box, STUDIO_GREY))
    left, top = box.left + _PADDING, box.top + _PADDING
    inner = Box(left, top, box.width - 2 * _PADDING, box.height - 2 * _PADDING)
    height = tile.scale * inner.height
    width = min(inner.width - 2 * _SWATCH_SIZE, _MAX_ASPECT_RATIO * height)
    image_left, image_top = left + (inner.width - width) / 2, top + (inner.height - height) / 2
    page.add_image(tile.image, Box(image_left, image_top, width, height))
    page.add_text(tile.badge, inner, 7, ACCENT)
    if tile.colour:
        page.add_swatch(tile.colour, left + inner.width - _SWATCH_SIZE, top, _SWATCH_SIZE)
    paragraphs = [(tile.heading, 9.5, DARK), (tile.price, 9.5, DARK)]
    paragraphs += [(text, 8, MUTED) for text in tile.details]
    text_box = box._replace(top=box.top + box.height + 4, height=_TEXT_HEIGHT - 8)
    page.add_paragraphs(paragraphs, text_box)

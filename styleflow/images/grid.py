"""Image grids and captions."""

import math
from collections.abc import Sequence

from PIL import Image, ImageDraw

from .font import LINE_SPACING, fit_text, load_font

_TEXT_COLOUR = (50, 50, 50)
_MIN_FONT_SIZE = 9


def make_grid(images: Sequence[Image.Image], column_count: int, padding: int = 0) -> Image.Image:
    cell_width = max(image.width for image in images) + padding
    cell_height = max(image.height for image in images) + padding
    row_count = math.ceil(len(images) / column_count)
    size = (column_count * cell_width + padding, row_count * cell_height + padding)
    grid = Image.new("RGB", size, "white")
    for index, image in enumerate(images):
        row, column = divmod(index, column_count)
        grid.paste(image, (padding + column * cell_width, padding + row * cell_height))
    return grid


def add_caption(
    image: Image.Image, caption: str, footer: str = "", max_lines: int = 3
) -> Image.Image:
    """Extend `image` downwards with `caption` and `footer`.

    The caption shrinks to the height of `max_lines`. One that would be illegible takes more lines.
    """
    font_size = max(11, min(image.width // 16, 20))
    line_height, width = math.ceil(LINE_SPACING * font_size), image.width - 4
    lines = []
    for text, line_count in ((caption, max_lines), (footer, 1)):
        texts, size = fit_text(text, width, line_count * line_height, font_size, _MIN_FONT_SIZE)
        lines += [(line, size) for line in texts]
    text_height = math.ceil(LINE_SPACING * sum(size for _, size in lines))
    height = image.height + 6 + max(text_height, line_height * (max_lines + bool(footer)))
    canvas, top = Image.new("RGB", (image.width, height), "white"), image.height + 4.0
    canvas.paste(image)
    for line, size in lines:
        font = load_font(math.floor(size))
        ImageDraw.Draw(canvas).text((image.width / 2, top), line, _TEXT_COLOUR, font, anchor="ma")
        top += LINE_SPACING * size
    return canvas

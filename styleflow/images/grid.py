"""Image grids and captions."""

import math
from collections.abc import Sequence

from PIL import Image, ImageDraw

from .font import load_font, wrap_text

_TEXT_COLOUR = (50, 50, 50)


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
    """Extend `image` downwards with `caption`, truncated to `max_lines`, and a `footer` line."""
    font = load_font(max(11, min(image.width // 16, 20)))
    line_height, max_width = round(font.size * 1.3), image.width - 4
    lines = wrap_text(caption, font, max_width, max_lines) + wrap_text(footer, font, max_width, 1)
    line_count = max_lines + 1 if footer else max_lines
    canvas = Image.new("RGB", (image.width, image.height + 6 + line_height * line_count), "white")
    canvas.paste(image)
    for index, line in enumerate(lines):
        position = (image.width / 2, image.height + 4 + index * line_height)
        ImageDraw.Draw(canvas).text(position, line, _TEXT_COLOUR, font, anchor="ma")
    return canvas

"""A page as a list of elements, in points from its top left corner, and its rasterization."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from PIL import Image, ImageDraw

from ..images.font import LINE_SPACING, fit_text, load_font, measure_text
from ..images.preprocessing import Colour
from .bitmap import CompressedImage

PageFormat = Literal["16:9", "a4"]
PAGE_SIZES: dict[PageFormat, tuple[float, float]] = {"16:9": (960, 540), "a4": (841.89, 595.28)}
DARK, MUTED, ACCENT, _OUTLINE = (30, 30, 30), (105, 105, 105), (170, 72, 20), (214, 214, 214)

Paragraph = tuple[str, float, Colour]  # (text, font size, colour)


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True)
class Rectangle:
    box: Box
    colour: Colour


@dataclass(frozen=True)
class Bitmap:
    box: Box
    image: CompressedImage


@dataclass(frozen=True)
class TextLine:
    left: float
    baseline: float
    text: str
    size: float
    colour: Colour


@dataclass
class Page:
    width: float
    height: float
    elements: list[Rectangle | Bitmap | TextLine] = field(default_factory=list)

    def add_text(
        self, text: str, box: Box, size: float, colour: Colour = DARK, is_centred: bool = False
    ) -> float:
        """Wrap and shrink `text` to fit `box`. Return the y coordinate below its last line."""
        (lines, size), top = fit_text(text, box.width, box.height, size), box.top
        for line in lines:
            indent = (box.width - size * measure_text(line)) / 2 if is_centred else 0
            self.elements.append(TextLine(box.left + indent, top + size, line, size, colour))
            top += LINE_SPACING * size
        return top

    def add_paragraphs(
        self, paragraphs: Sequence[Paragraph], box: Box, is_centred: bool = False
    ) -> float:
        """Like `add_text`. If they are too tall, each gets its share of the height of `box`."""
        heights = measure_paragraphs(paragraphs, box.width)
        scale, top = box.height / (sum(heights) or 1), box.top
        for (text, size, colour), height in zip(paragraphs, heights, strict=True):
            share = box._replace(top=top, height=scale * height)
            top = self.add_text(text, share, size, colour, is_centred)
        return top

    def add_image(self, image: CompressedImage, box: Box) -> None:
        """Centre `image` in `box`, at the largest size that fits."""
        scale = min(box.width / image.size[0], box.height / image.size[1])
        width, height = scale * image.size[0], scale * image.size[1]
        left, top = box.left + (box.width - width) / 2, box.top + (box.height - height) / 2
        self.elements.append(Bitmap(Box(left, top, width, height), image))

    def add_swatch(self, colour: Colour, left: float, top: float, side: float) -> None:
        for inset, fill in ((0, _OUTLINE), (0.5, colour)):
            box = Box(left + inset, top + inset, side - 2 * inset, side - 2 * inset)
            self.elements.append(Rectangle(box, fill))

    def rasterize(self, pixel_width: int) -> Image.Image:
        scale = pixel_width / self.width
        canvas = Image.new("RGB", (pixel_width, round(self.height * scale)), "white")
        draw = ImageDraw.Draw(canvas)
        for element in self.elements:
            if isinstance(element, TextLine):
                position = element.left * scale, element.baseline * scale
                font = load_font(max(1, round(element.size * scale, 1)))
                draw.text(position, element.text, element.colour, font, anchor="ls")
                continue
            left, top, width, height = (max(0, round(value * scale)) for value in element.box)
            if isinstance(element, Rectangle):
                canvas.paste(element.colour, (left, top, left + width, top + height))
            else:
                size = max(1, width), max(1, height)
                image = element.image.decode().resize(
                    size, Image.Resampling.LANCZOS, reducing_gap=3
                )
                canvas.paste(image, (left, top), image)
        return canvas


def measure_paragraphs(paragraphs: Sequence[Paragraph], width: float) -> list[float]:
    """Return the height that each takes if it is unlimited."""
    fits = (fit_text(text, width, math.inf, size) for text, size, _ in paragraphs)
    return [len(lines) * LINE_SPACING * size for lines, size in fits]

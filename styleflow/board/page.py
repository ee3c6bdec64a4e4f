"""A page as a list of elements, in points from its top left corner, and its rasterization."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from PIL import Image, ImageDraw

from ..images.font import load_font
from ..images.preprocessing import Colour

PageFormat = Literal["16:9", "a4"]
PAGE_SIZES: dict[PageFormat, tuple[float, float]] = {"16:9": (960, 540), "a4": (841.89, 595.28)}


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
    image: Image.Image  # RGBA, at any resolution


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
                image = element.image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
                canvas.paste(image, (left, top), image)
        return canvas

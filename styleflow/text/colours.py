"""Colour names, with the sRGB values that dyed fabric has in a product image."""

import math
import re
import struct
import unicodedata
from collections.abc import Sequence

from PIL import Image, ImageColor

_TABLE = """
black 1C1B1E  white F4F4F2  off-white ECE9E2  cream E8DFCB  ivory EEE9DA  ecru E0D8C8
beige CDBCA6  sand D2C0A0  stone C3BCAF  taupe 968576  camel BA9164  tan AA7A50  brown 734E37
chocolate 463028  rust 9B4B2D  terracotta B26448  orange E87832  peach EBBEA5  coral F07869
red BE232A  burgundy 5F1E2A  maroon 641E28  wine 732330  pink E196A5  blush E4C8C3  rose D2828C
dusty-pink C3918C  hot-pink E63C82  fuchsia CD2D7D  magenta C02C88  purple 6E418C  violet 7850AA
plum 552D46  lilac C3AFD2  lavender B9B2DC  mauve A07D91  navy 222A48  indigo 2E3A6A
royal-blue 2341A5  cobalt 1E50AF  blue 3F68AB  sky-blue A5C3E1  teal 1E5F64  turquoise 4BB4B9
mint BEDAC8  sage 9BA58C  olive 625F41  khaki 7D765A  green 328250  emerald 0F7355
forest-green 263E32  lime BED25F  yellow EECD4B  mustard C89632  gold C8A555  silver BEBEC3
grey 919194  gray 919194  charcoal 414144
"""
NAMED_COLOURS = {
    name.replace("-", " "): tuple(bytes.fromhex(value))
    for name, value in re.findall(r"(\S+) (\S+)", _TABLE)
}
SHADE_WORDS = {"light": 0.5, "pale": 0.65, "pastel": 0.6, "dark": -0.45, "deep": -0.35}
"""The fraction by which each word moves a colour towards white, or towards black if negative."""

COLOUR_NAMES = "|".join(
    name.replace(" ", "[ -]") for name in sorted(NAMED_COLOURS, key=len, reverse=True)
)
_HUES = "blue|green|red|pink|brown|yellow|grey|gray"
_IS_NOT_HUE = "".join(rf"(?<!\b{hue})" for hue in _HUES.split("|"))
# In "navy blue" the second word is redundant, unlike in "grey blue".
COLOUR_PATTERN = re.compile(
    rf"\b(?:(?P<shade>{'|'.join(SHADE_WORDS)})[ -])?"
    rf"(?P<name>{COLOUR_NAMES})(?:{_IS_NOT_HUE}[ -](?:{_HUES}))?\b",
    re.IGNORECASE,
)
HEX_PATTERN = re.compile(r"#(?:[0-9a-fA-F]{6}|(?!\d{3})[0-9a-fA-F]{3}|000)\b")  # but not "#501"
# A name that starts a compound, as in "stone-washed" or "rose print", is not the garment's colour.
_GARMENT_COLOUR = re.compile(
    rf"(?:{COLOUR_PATTERN.pattern}|{HEX_PATTERN.pattern})"
    r"(?!-(?!colou?red)|(?<=stone) wash|(?<=sand) wash| (?:print|button|trim|embroider))",
    re.IGNORECASE,
)


def parse_colour(text: str) -> tuple[int, int, int] | None:
    """Return the RGB of a name such as "light blue" or a hex value such as "#1F2A44", or None."""
    text = " ".join(text.lower().split())
    if re.fullmatch(r"#?[0-9a-f]{6}|#[0-9a-f]{3}", text):
        return _parse_hex(text)
    if not (match := COLOUR_PATTERN.fullmatch(text)):
        return None
    shade = SHADE_WORDS.get(match["shade"], 0)
    limit = 245 if shade > 0 else 10
    values = NAMED_COLOURS[match["name"].replace("-", " ")]
    red, green, blue = (round(value + abs(shade) * (limit - value)) for value in values)
    return red, green, blue


def _parse_hex(text: str) -> tuple[int, int, int]:
    return ImageColor.getrgb(f"#{text.removeprefix('#')}")[:3]


def find_colour_name(rgb: Sequence[int]) -> str:
    """Return the key of NAMED_COLOURS that is nearest to `rgb` in CIELAB."""
    colours = [rgb, *NAMED_COLOURS.values()]
    strip = Image.frombytes("RGB", (len(colours), 1), b"".join(bytes(list(c)) for c in colours))
    # Pillow scales L to 255, and stores a and b as signed bytes.
    values = struct.iter_unpack("Bbb", strip.convert("LAB").tobytes())
    target, *named = [(lightness / 2.55, a, b) for lightness, a, b in values]
    distances = [math.dist(target, lab) for lab in named]
    return list(NAMED_COLOURS)[distances.index(min(distances))]


def replace_hex_colours(text: str) -> str:
    return HEX_PATTERN.sub(lambda match: find_colour_name(_parse_hex(match[0])), text)


def find_garment_colour(*texts: str | None) -> str:
    """Return the first key of NAMED_COLOURS in `texts` that is not a detail's colour, or ""."""
    for text in filter(None, texts):
        garment = unicodedata.normalize("NFKC", text).lower().partition(" with ")[0]
        if (match := _GARMENT_COLOUR.search(garment)) and match["name"]:
            return match["name"].replace("-", " ")
    return ""


def replace_colour(text: str, colour: str) -> str:
    """Replace or add the garment's colour, but not a detail's. An empty `colour` removes it."""
    garment, separator, details = text.partition(" with ")
    if match := _GARMENT_COLOUR.search(garment):
        prefix, suffix = garment[: match.start()], (colour + garment[match.end() :]).lstrip()
        article = "an" if suffix[:1].lower() in tuple("aeiou") else "a"
        prefix = re.sub(r"\b[Aa]n? $", f"{article} ", prefix)
        garment = (prefix + suffix).rstrip().removesuffix(" in")
    elif colour:
        garment += f" in {colour}"
    return garment + separator + details

"""The packaged font: its glyphs, and line wrapping."""

import functools
import struct
import unicodedata
from pathlib import Path

from PIL import ImageFont

from ..errors import StyleFlowError
from ..storage.files import to_display_text

FONT_PATH = Path(__file__).parents[1] / "assets" / "DejaVuSans.ttf"
_SEGMENTED_COVERAGE = 12  # the format of the cmap subtable that covers all of Unicode
_RIGHT_TO_LEFT = ("R", "AL")  # bidirectional classes; such text would be drawn reversed


@functools.cache
def load_font(size: float) -> ImageFont.FreeTypeFont:
    with FONT_PATH.open("rb") as file:  # FreeType cannot open some Windows paths itself
        return ImageFont.truetype(file, size)


@functools.cache
def load_glyph_ids() -> dict[str, int]:
    """Map each character to its glyph. ComfyUI has no font library, so the cmap is read here."""
    data = FONT_PATH.read_bytes()
    [cmap] = struct.unpack_from(">I", data, data.index(b"cmap") + 8)
    [subtable_count] = struct.unpack_from(">H", data, cmap + 2)
    records = struct.iter_unpack(">4xI", data[cmap + 4 : cmap + 4 + 8 * subtable_count])
    start = next(
        cmap + offset for [offset] in records if data[cmap + offset + 1] == _SEGMENTED_COVERAGE
    )
    [group_count] = struct.unpack_from(">I", data, start + 12)
    groups = struct.iter_unpack(">III", data[start + 16 : start + 16 + 12 * group_count])
    return {
        chr(code): glyph_id + code - first
        for first, last, glyph_id in groups
        for code in range(first, last + 1)
        if unicodedata.bidirectional(chr(code)) not in _RIGHT_TO_LEFT
    }


def find_missing_characters(text: str) -> str:
    characters = dict.fromkeys(_normalize_text(text))
    return "".join(character for character in characters if character not in load_glyph_ids())


def check_drawable(text: str, name: str) -> None:
    if missing := find_missing_characters(text):
        raise StyleFlowError(
            f'{name}: the font cannot draw {missing[:20]} in "{text[:60]}". '
            "Use Latin, Greek or Cyrillic letters."
        )


def wrap_text(
    text: str, font: ImageFont.FreeTypeFont, max_width: float, max_lines: int
) -> list[str]:
    remaining = _normalize_text(text)
    lines: list[str] = []
    while remaining and len(lines) < max_lines:
        end = 1
        while end < len(remaining) and font.getlength(remaining[: end + 1]) <= max_width:
            end += 1
        if end < len(remaining) and len(lines) == max_lines - 1:
            return [*lines, remaining[: max(1, end - 2)] + "…"]
        if end < len(remaining) and " " in remaining[: end + 1]:
            end = remaining.rindex(" ", 0, end + 1)
        lines.append(remaining[:end])
        remaining = remaining[end:].lstrip()
    return lines


def _normalize_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", to_display_text(text)).split())

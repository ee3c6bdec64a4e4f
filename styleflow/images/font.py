"""The packaged font: its glyphs, and text fitting."""

import functools
import re
import struct
import unicodedata
from pathlib import Path

from PIL import ImageFont

from ..errors import StyleFlowError
from ..storage.files import to_display_text

FONT_PATH = Path(__file__).parents[1] / "assets" / "DejaVuSans.ttf"
LINE_SPACING = 1.25  # in font sizes
_MIN_WORD_SCALE = 0.5  # of the font size; a word that is still too wide continues on the next line
_BREAKING_SPACE = re.compile(r"[^\S\u00a0\u2007\u202f]+")  # any but a no-break space
_SEGMENTED_COVERAGE = 12  # the format of the cmap subtable that covers all of Unicode
_RIGHT_TO_LEFT = ("R", "AL")  # bidirectional classes; such text would be drawn reversed


@functools.lru_cache(32)  # each font holds a copy of the file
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
    characters = dict.fromkeys("".join(_split_words(text)))
    return "".join(character for character in characters if character not in load_glyph_ids())


def check_drawable(text: str, name: str) -> None:
    if missing := find_missing_characters(text):
        raise StyleFlowError(
            f'{name}: the font cannot draw {missing[:20]} in "{text[:60]}". '
            "Use Latin, Greek or Cyrillic letters."
        )


def measure_text(text: str) -> float:
    """Return the width at font size 1, without kerning, which the PDF does not apply."""
    return sum(map(_measure_character, text))


def fit_text(
    text: str, width: float, height: float, size: float, min_size: float = 1
) -> tuple[list[str], float]:
    """Wrap `text` at spaces, and reduce `size` until it fits. Return the lines and the size.

    No text is dropped: at `min_size`, the lines may exceed `height`.
    """
    words = _split_words(text)
    widest = max(map(measure_text, words), default=0) or 1
    size = max(min(size, width / widest * 0.999), _MIN_WORD_SCALE * size, min_size)
    while True:
        lines = _wrap_words(words, width / size)
        if len(lines) * LINE_SPACING * size <= height or size <= min_size:
            return lines, size
        size = max(min_size, 0.95 * size)


def _wrap_words(words: list[str], width: float) -> list[str]:
    lines: list[str] = []
    for word in words:
        parts = [word] if measure_text(word) <= width else word
        for index, part in enumerate(parts):
            addition = part if index else f" {part}"
            if lines and measure_text(lines[-1] + addition) <= width:
                lines[-1] += addition
            else:
                lines.append(part)
    return lines


@functools.cache
def _measure_character(character: str) -> float:
    return load_font(1000).getlength(character) / 1000  # widths are rounded to pixels


def _split_words(text: str) -> list[str]:
    normalized = unicodedata.normalize("NFC", to_display_text(text))
    return list(filter(None, _BREAKING_SPACE.split(normalized)))

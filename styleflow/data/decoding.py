"""Decode the text files that editors and spreadsheets save."""

from pathlib import Path

import charset_normalizer

from ..errors import StyleFlowError

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def decode_text(content: bytes) -> str:
    """Use the encoding of the byte-order mark, or else UTF-8, or else Windows-1252."""
    # chunk_size=0 disables the statistical heuristics, which misread short texts such as "€5".
    matches = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    return str(matches.best())


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes())
    except OSError as error:
        raise StyleFlowError(f"{path} cannot be read ({error.strerror}). Check the path.") from None

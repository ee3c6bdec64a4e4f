"""Decode the text files that editors and spreadsheets save."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from ..errors import StyleFlowError


def decode_text(content: bytes) -> str:
    """Use the encoding of the byte-order mark, or else UTF-8, or else Windows-1252."""
    if not content:  # UnicodeDammit would log a warning
        return ""
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes())
    except OSError as error:
        raise StyleFlowError(f"{path} cannot be read ({error.strerror}). Check the path.") from None

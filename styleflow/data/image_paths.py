"""Resolve a table's cell to an image file, however either system spells the name."""

import contextlib
import os
import re
import sys
import unicodedata
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

from .decoding import decode_text

_URL = re.compile(r"https?://[^?#]*", re.IGNORECASE)
_DOWNLOAD_DIRECTORIES = ("", "images", "img")


class ImageResolver:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._paths: dict[str, str] = {}  # by cell
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def resolve_cell(self, cell: str) -> str:
        """Return an absolute path. If no file matches, return the path that an error will name."""
        if cell and cell not in self._paths:
            self._paths[cell] = sys.intern(self._find_image(cell))
        return self._paths.get(cell, "")

    def _find_image(self, cell: str) -> str:
        if url := _URL.match(cell):
            filename = unquote(url[0].rpartition("/")[2])
            candidates = [self._directory / name / filename for name in _DOWNLOAD_DIRECTORIES]
            return next(filter(None, map(self._find_file, candidates)), cell)
        path = Path(cell.strip('"').replace("\\", "/"))  # Explorer's "Copy as path" adds quotes
        literal_path = os.path.normpath(self._directory / path)
        if os.path.isfile(literal_path):
            return literal_path
        # An export's paths often start at its top-level directory, which contains the table.
        ancestors = (self._directory, *self._directory.parents)
        roots = [root.parent for root in ancestors if (root.name,) == path.parts[:1]]
        candidates = [Path(literal_path), *(root / path for root in roots)]
        return next(filter(None, map(self._find_file, candidates)), literal_path)

    def _find_file(self, path: Path) -> str:
        match = self._match_path(path)
        return os.path.normpath(match) if match and os.path.isfile(match) else ""

    def _match_path(self, path: Path) -> Path | None:
        """Match each component regardless of case, Unicode form and encoding, if unambiguous."""
        if os.path.exists(path):
            return path
        parent = self._match_path(path.parent) if path.parent != path else None
        if parent is None:
            return None
        if os.path.exists(parent / path.name):
            return parent / path.name
        names = self._list_directory(parent).get(_fold_name(path.name), [])
        return parent / names[0] if len(names) == 1 else None

    def _list_directory(self, directory: Path) -> dict[str, list[str]]:
        if directory not in self._listings:
            names = self._listings[directory] = defaultdict(list)
            with contextlib.suppress(OSError):
                for name in os.listdir(directory):
                    names[_fold_name(name)].append(name)
        return self._listings[directory]


def format_path_cell(path: str) -> str:
    """Return text that `resolve_cell` maps back to `path`, even if a name is not UTF-8."""
    return "/".join(map(_decode_name, Path(path).as_posix().split("/")))


def is_url(path: str) -> bool:
    return bool(_URL.match(path))


def _decode_name(name: str) -> str:
    return name if name.isascii() else decode_text(name.encode("utf-8", "surrogateescape"))


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", _decode_name(name).casefold())

"""Read the pieces of a line sheet from a table."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..data import table_reader as reader
from ..data.columns import get_unused_cells, iterate_clean_rows
from ..data.image_paths import ImageResolver
from ..data.number_formats import NumberFormats
from ..errors import StyleFlowError
from .document import MAX_LOOKS, MAX_PIECES, check_page_text

_MAX_ROWS = MAX_LOOKS * MAX_PIECES
_TEXT_FIELDS = ("code", "name", "price", "sizes")
_SCHEMA = reader.Schema(["image"], [*_TEXT_FIELDS, "look", "mask", "category", "concept"])
_ALIASES = {
    "image": ("image", "photo", "picture", "file", "filename"),
    "code": ("code", "sku", "style", "id"),
    "name": ("name", "title"),
    "sizes": ("sizes", "size"),
    "look": ("look", "looks", "outfit"),
}
_FLAGS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False, "": None}


class TablePiece(NamedTuple):
    image: Path
    mask: Path | None
    category: str
    is_concept: bool | None  # None: the image's metadata decides
    code: str
    name: str
    price: str
    sizes: str


@dataclass
class PieceTable:
    locations: dict[TablePiece, str] = field(default_factory=dict)  # the first row of each piece
    looks: dict[str, list[TablePiece]] = field(default_factory=dict)  # by caption
    omissions: list[str] = field(default_factory=list)


def read_piece_table(path: Path, resolve_cell: Callable[[str], str] | None = None) -> PieceTable:
    """Check every row, but decode no image. `resolve_cell` maps an image cell to its path."""
    tables = reader.open_tables(path, reader.HeaderMatcher([_SCHEMA], _ALIASES))
    if (closest := reader.select_closest_table(tables)).missing_fields:
        raise StyleFlowError(f'{reader.format_missing_fields(closest)} Rename one to "image".')
    resolve_cell = resolve_cell or ImageResolver(path.parent).resolve_cell
    result, formats = PieceTable(), NumberFormats(path)
    captions: dict[str, str] = {}
    rows = ((t, row) for t in tables if not t.missing_fields for row in iterate_clean_rows(t))
    for table, row in itertools.islice(rows, _MAX_ROWS):
        for name in table.columns.keys() & _TEXT_FIELDS:
            if row.fields[name] or name == "price":  # even a placeholder, such as "TBD"
                row.fields[name] = formats.get_displayed_text(table, row, name)
        piece = _parse_row(row, resolve_cell)
        if not any(row.fields.get(name) for name in _TEXT_FIELDS):  # it only adds a look
            piece = next((other for other in result.locations if other.image == piece.image), piece)
        result.locations.setdefault(piece, row.location)
        for caption in _parse_looks(row):
            # A look's first spelling stands for those that differ in case or a final period.
            first_spelling = captions.setdefault(
                reader.normalize_header(caption).rstrip("."), caption
            )
            result.looks.setdefault(first_spelling, []).append(piece)
        if unused := ", ".join(get_unused_cells(table, row)):
            fields = ", ".join(_SCHEMA.optional)
            result.omissions.append(f"{table.name}, columns {unused}. A board reads: {fields}.")
    if next(rows, None) or not result.locations:
        raise StyleFlowError(f"{path} must have 1 to {_MAX_ROWS} rows. Add some, or split it.")
    for caption, pieces in result.looks.items():
        if len(pieces) > MAX_PIECES:
            raise StyleFlowError(
                f'{path}: "{caption}" has {len(pieces)} pieces. Use at most {MAX_PIECES} a look.'
            )
    return result


def _parse_row(row: reader.Row, resolve_cell: Callable[[str], str]) -> TablePiece:
    cells = dict.fromkeys(_SCHEMA.optional, "") | row.fields
    for name in (*_TEXT_FIELDS, "look"):
        check_page_text(cells[name], f"{row.location}, {name}")
    image, mask = (Path(resolve_cell(cells[k])) if cells[k] else None for k in ("image", "mask"))
    if image is None:
        raise StyleFlowError(f"{row.location} has no image. Name a file, or delete the row.")
    if cells["concept"].lower() not in _FLAGS:
        raise StyleFlowError(f'{row.location}: concept is "{cells["concept"]}". Write yes or no.')
    texts = (cells[name] for name in _TEXT_FIELDS)
    return TablePiece(image, mask, cells["category"], _FLAGS[cells["concept"].lower()], *texts)


def _parse_looks(row: reader.Row) -> list[str]:
    """Return the captions of "1, 2" or "Office; Rain, then sun". A name may contain a comma."""
    cell = row.fields.get("look", "")
    names = re.findall(r"\d+", cell) if re.fullmatch(r"[\d,; ]+", cell) else cell.split(";")
    names = list(dict.fromkeys(filter(None, map(str.strip, names))))
    return [f"Look {name}" if name.isdecimal() else name for name in names]

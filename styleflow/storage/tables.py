"""Write CSV for spreadsheets. `table_reader` reads it, with packages that ComfyUI lacks."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .files import write_text

_FORMULA_PREFIXES = ("=", "+", "-", "@")
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]*%?")


def write_rows(
    path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]], kind: str = ""
) -> None:
    """Write a CSV in which formula-like text is escaped."""
    records = ([escape_formula(row.get(column, "")) for column in columns] for row in rows)
    write_records(path, columns, records, kind)


def write_records(
    path: Path, headers: Sequence[str], records: Iterable[Sequence[object]], kind: str = ""
) -> None:
    """Write cells verbatim, after a UTF-8 byte-order mark."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(headers)
    writer.writerows(records)
    write_text(path, "\ufeff" + buffer.getvalue(), kind)


def escape_formula(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES)
    return f"'{cell}" if is_formula and not _SIGNED_NUMBER.fullmatch(str(cell)) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_PREFIXES) else cell

"""Find a table's header, map its columns to fields, and read its rows."""

import functools
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import StyleFlowError
from ..storage.tables import unescape_formula
from . import table_formats as formats
from .decoding import read_text
from .table_formats import Record

MAX_ROWS = 5_000_000
INSTRUCTION_HEADERS = ("instruction", "instructions", "prompt", "caption", "description")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *_JSON_SUFFIXES, *_WORKBOOK_SUFFIXES)
PLACEHOLDERS = frozenset(
    r"n/a n.a. na <na> nan null (null) none nil undefined tbd (blank) - -- --- – — ? \n "
    "#n/a #na #ref! #value! #name? #null! #num! #div/0! ```".split()
)
_INVISIBLE_CHARACTERS = re.compile("[\ufeff\u200b\u200e\u200f\u2060]")


@dataclass(frozen=True)
class Schema:
    required: Sequence[str]
    optional: Sequence[str] = ()


@dataclass(slots=True)
class Row:
    table_name: str
    number: int
    fields: dict[str, str]  # the cleaned cell of each field that has a column
    cells: list[str]  # verbatim, one per header

    @property
    def location(self) -> str:
        return f"{self.table_name}, row {self.number}"


@dataclass(eq=False)  # hashable, by identity
class Table:
    path: Path
    sheet: str  # empty, unless the file is a workbook with several sheets
    headers: list[str]
    schema: Schema
    columns: dict[str, int]  # field -> index in `headers`
    records: Iterable[Record] = ()
    worksheet: str = ""  # the name of a workbook's sheet, even of its only one

    @property
    def name(self) -> str:
        return f'{self.path}, sheet "{self.sheet}"' if self.sheet else str(self.path)

    @property
    def missing_fields(self) -> list[str]:
        return [name for name in self.schema.required if name not in self.columns]

    def iterate_rows(self) -> Iterator[Row]:
        """Yield the data rows, once. Empty rows and repeated headers are skipped."""
        table_name, width = self.name, len(self.headers)
        for row_count, (number, cells) in enumerate(self.records, 1):
            if row_count > MAX_ROWS:
                raise StyleFlowError(f"{self.name} has over {MAX_ROWS:,} rows. Use a subset.")
            if any(map(str.strip, cells[width:])):
                raise StyleFlowError(
                    f"{self.name}, row {number} has more cells than the header. "
                    "Put quotes around text that contains the delimiter."
                )
            cells = cells[:width] + [""] * (width - len(cells))
            if any(map(str.strip, cells)) and not self._is_repeated_header(cells):
                fields = {name: clean_cell(cells[index]) for name, index in self.columns.items()}
                yield Row(table_name, number, fields, cells)

    def _is_repeated_header(self, cells: list[str]) -> bool:
        return all(
            clean_cell(cells[index]).lower() == self.headers[index].lower()
            for index in self.columns.values()
        )


@dataclass(frozen=True)
class HeaderMatcher:
    schemas: Sequence[Schema]  # by priority
    aliases: Mapping[str, Sequence[str]]  # field -> headers, by priority; by default, its name

    def create_table(self, path: Path, sheet: str, cells: list[str]) -> Table:
        """Treat `cells` as the header of the first schema that it has, or else of the closest."""
        headers = list(map(clean_cell, cells))
        keys = list(map(normalize_header, headers))
        tables = [
            Table(path, sheet, headers, schema, self._find_columns(schema, keys))
            for schema in self.schemas
        ]
        return max(tables, key=_rank_table)

    def _find_columns(self, schema: Schema, keys: list[str]) -> dict[str, int]:
        columns = {}
        for name in (*schema.required, *schema.optional):
            candidates = map(normalize_header, self.aliases.get(name, (name,)))
            if key := next((key for key in candidates if key and key in keys), None):
                columns[name] = keys.index(key)
        return columns


def open_tables(path: Path, matcher: HeaderMatcher) -> list[Table]:
    """Return a table for the file, or for each sheet. Check its `missing_fields` before reading."""
    suffix = path.suffix.lower()
    if suffix == ".numbers":
        raise StyleFlowError(f"{path} is a Numbers document. Export it as Excel or CSV.")
    if suffix in _WORKBOOK_SUFFIXES:
        sheets = {name: records for name, records in formats.read_workbook(path).items() if records}
        tables = [
            _open_records(path, name if len(sheets) > 1 else "", records, matcher)
            for name, records in sheets.items()
        ]
        for table, name in zip(tables, sheets, strict=True):
            table.worksheet = name
    elif suffix in _JSON_SUFFIXES:
        tables = [_open_records(path, "", formats.parse_json(read_text(path), path), matcher)]
    else:
        tables = _open_delimited(path, matcher)
    if not any(any(table.headers) for table in tables):
        raise StyleFlowError(f"{path} is empty. Add a header row and data rows.")
    for table in tables:
        _check_duplicate_headers(table)
    return tables


def select_closest_table(tables: Sequence[Table]) -> Table:
    return max(tables, key=_rank_table)


def format_missing_fields(table: Table) -> str:
    missing = " or ".join(f'"{name}"' for name in table.missing_fields)
    found = ", ".join(filter(None, table.headers))[:600]
    return f"{table.name} has no column {missing} (found: {found})."


def read_rows(path: Path, required_columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's number and its cells by normalized header."""
    table = select_closest_table(open_tables(path, HeaderMatcher([Schema(required_columns)], {})))
    if table.missing_fields:
        raise StyleFlowError(f"{format_missing_fields(table)} Restore its header row.")
    keys = list(map(normalize_header, table.headers))
    for row in table.iterate_rows():
        yield row.number, dict(zip(keys, map(clean_cell, row.cells), strict=True))


def read_list(path: Path) -> list[str]:
    """Return the instruction column of each sheet that has one, or else a table's only column."""
    matcher = HeaderMatcher([Schema(["instruction"])], {"instruction": INSTRUCTION_HEADERS})
    tables = open_tables(path, matcher)
    labelled_tables = [table for table in tables if not table.missing_fields]
    if len(tables) > 1 and not labelled_tables:
        raise StyleFlowError(
            f"{path} has several sheets ({', '.join(table.sheet for table in tables)}), and none "
            'has the header "instruction". Add it above each list of instructions.'
        )
    for table in tables:
        if labelled_tables and table.missing_fields:
            logging.getLogger(__name__).warning("Not read: %s", format_missing_fields(table))
    entries = (entry for table in labelled_tables or tables for entry in _read_entries(table))
    return [entry for entry in entries if entry and entry.lower() not in PLACEHOLDERS]


def clean_cell(cell: str) -> str:
    cell = _INVISIBLE_CHARACTERS.sub("", cell).strip()
    if cell.startswith('="') and cell.endswith('"'):  # how exports keep an id's leading zeros
        return cell[2:-1]
    return unescape_formula(cell)


@functools.lru_cache(1024)  # enrich calls it for every cell
def normalize_header(header: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", header).strip().lower())


def _rank_table(table: Table) -> tuple[float, bool, int]:
    """Complete tables rank equal and highest, so `max` selects the first."""
    missing_count = len(table.missing_fields)
    return -missing_count / len(table.schema.required), any(table.headers), -missing_count


def _open_records(path: Path, sheet: str, records: list[Record], matcher: HeaderMatcher) -> Table:
    candidates = [
        matcher.create_table(path, sheet, cells) for _, cells in records[: formats.MAX_HEADER_ROW]
    ]
    table = select_closest_table(candidates)
    table.records = records[candidates.index(table) + 1 :]
    return table


def _open_delimited(path: Path, matcher: HeaderMatcher) -> list[Table]:
    """The delimiter is the one that splits a line into the required headers."""
    text = read_text(path)
    if "\0" in text:
        raise StyleFlowError(f'{path} is not a text table. Save it as "CSV UTF-8" or .xlsx.')
    candidates = []
    for delimiter in formats.DELIMITERS:
        for number, cells in formats.split_first_lines(text, delimiter):
            table = matcher.create_table(path, "", cells)
            table.records = formats.parse_delimited(text, delimiter, number, path)  # lazy
            candidates.append((number, table))
    candidates.sort(key=lambda candidate: (candidate[0], -len(candidate[1].headers)))
    return [select_closest_table([table for _, table in candidates])] if candidates else []


def _read_entries(table: Table) -> list[str]:
    path, suffix = table.path, table.path.suffix.lower()
    if not table.missing_fields and len(table.headers) > 1:
        return [row.fields["instruction"] for row in table.iterate_rows()]
    if suffix in _WORKBOOK_SUFFIXES or suffix in _JSON_SUFFIXES:
        records = [table.headers, *(cells for _, cells in table.records)]
    elif suffix == ".txt":
        records = [[line] for line in read_text(path).splitlines()]
    else:
        records = _read_unlabelled_columns(path)
    rows = [list(filter(None, map(clean_cell, cells))) for cells in records]
    if any(len(cells) > 1 for cells in rows):
        raise StyleFlowError(f'{path} has several columns. Name one "instruction" in a header row.')
    entries = [cells[0] for cells in rows if cells]
    is_header = [normalize_header(entry) in INSTRUCTION_HEADERS for entry in entries]
    start = is_header.index(True) if any(is_header) else 0
    return [entries[index] for index in range(start, len(entries)) if not is_header[index]]


def _read_unlabelled_columns(path: Path) -> list[list[str]]:
    """A comma or semicolon is part of the text, unless every row has the same number of them."""
    text = read_text(path)
    for delimiter in ",;":
        parsed = formats.parse_delimited(text, delimiter, 0, path)
        records = [cells for _, cells in parsed if cells]
        widths = set(map(len, records))
        if len(records) > 1 and len(widths) == 1 and widths != {1}:
            return records
    return [cells for _, cells in formats.parse_delimited(text, "\t", 0, path)]


def _check_duplicate_headers(table: Table) -> None:
    keys = list(map(normalize_header, table.headers))
    for name, index in table.columns.items():
        if keys.count(keys[index]) > 1:
            raise StyleFlowError(f'{table.name} has two columns for "{name}". Rename one.')

"""The kinds of table that describe pairs, their fields, and the --columns option."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from html.parser import HTMLParser
from pathlib import Path

from ..errors import StyleFlowError
from . import table_reader as reader
from .table_reader import Row, Schema, Table, normalize_header

_LEVELS = ("high", "medium", "low", "template")
_TEXT_FIELDS = ("instruction", *_LEVELS, "colour", "fit", "material", "details")
_ROW_FIELDS = (*_TEXT_FIELDS, "split", "group")

SAVED_PAIRS = Schema(
    ("seed", "target", "dataset", "id", "target_digest"), (*_LEVELS, "category", "split", "group")
)
PAIRS = Schema(("seed", "target"), ("category", "seed_category", *_ROW_FIELDS))
BENCHMARK = Schema(("tshirt", "positive_pant"), ("type_new", *_TEXT_FIELDS))
OUTFITS = Schema(("outfit", "image"), ("category", "category_id", *_ROW_FIELDS))
PRODUCTS = Schema(("product", "image"), ("name", *OUTFITS.optional))
OUTFIT_MEMBERS = Schema(("outfit", "product"), OUTFITS.optional)

_USER_SCHEMAS = (PAIRS, OUTFITS, PRODUCTS, OUTFIT_MEMBERS)
# The suffix "_id" is accepted only where an id is meaningful: a category's id is not its name.
_ID_FIELDS = ("seed", "target", "outfit", "image", "group", "split", "tshirt", "positive_pant")
_ALIASES: dict[str, Sequence[str]] = {name: (name, f"{name}_id") for name in _ID_FIELDS} | {
    "product": ("product_id", "sku", "handle", "item_id", "product", "item", "id"),
    "name": ("name", "product_name", "title"),
    "instruction": reader.INSTRUCTION_HEADERS,
    "high": ("high", "detailed"),
    "template": ("template", "dif"),
    "colour": ("colour", "color"),
    "fit": ("fit", "cut"),
}
_KEY_FIELDS = ("id", "outfit", "product", "group", "split")
_SCIENTIFIC_NOTATION = re.compile(r"(\d)[.,](\d+)[Ee]\+(\d+)")


def read_table(
    path: Path,
    schema: Schema,
    columns: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> Iterator[Row]:
    """Return the clean rows of every sheet that has the required fields of `schema`.

    `columns` has the FIELD=HEADER entries of --columns. `aliases` has each field's accepted
    headers, normalized and by priority. By default, a field accepts only its own name.
    """
    mapping = _parse_mapping(columns, [schema])
    matcher = reader.HeaderMatcher([schema], _apply_mapping(mapping, [schema], aliases or {}))
    tables = reader.open_tables(path, matcher)
    _check_required_fields(tables)
    _check_mapping(mapping, tables)
    return (row for t in tables if not t.missing_fields for row in iterate_clean_rows(t))


def open_source_tables(
    paths: Sequence[Path], columns: Sequence[str], notes: list[str]
) -> list[Table]:
    """Return the usable tables, and append a description of each one's columns to `notes`."""
    mapping = _parse_mapping(columns, _USER_SCHEMAS)
    aliases = _apply_mapping(mapping, _USER_SCHEMAS, _ALIASES)
    if any(mapping.get("instruction", ())) and "high" not in mapping:
        aliases["high"] = [*mapping["instruction"], *aliases["high"]]  # `high` takes precedence
    matcher = reader.HeaderMatcher([SAVED_PAIRS, *_USER_SCHEMAS, BENCHMARK], aliases)
    tables_by_path = [reader.open_tables(path, matcher) for path in paths]
    all_tables = [table for tables in tables_by_path for table in tables]
    for tables in tables_by_path:
        _check_required_fields(
            tables,
            " A table needs seed and target; or outfit, image and category; or, to join two, "
            "product in both.",
        )
    _check_mapping(mapping, all_tables)
    notes += [_describe_columns(table) for table in all_tables if table.schema is not SAVED_PAIRS]
    return [table for table in all_tables if not table.missing_fields]


def iterate_clean_rows(table: Table) -> Iterator[Row]:
    """Yield rows in which placeholders such as "N/A" are empty, and HTML columns are plain text."""
    html_fields = [name for name, i in table.columns.items() if "html" in table.headers[i].lower()]
    for row in table.iterate_rows():
        for name in html_fields:
            row.fields[name] = _HtmlTextParser().extract_text(row.fields[name])
        for name, text in row.fields.items():
            if text.lower() in reader.PLACEHOLDERS:
                row.fields[name] = ""
            elif name in _KEY_FIELDS:
                row.fields[name] = _normalize_key(text, row)
        yield row


def get_unused_cells(table: Table, row: Row) -> dict[str, str]:
    used_indices = set(table.columns.values())
    return {
        header: cell
        for index, (header, cell) in enumerate(zip(table.headers, row.cells, strict=True))
        if header and index not in used_indices
    }


def _normalize_key(text: str, row: Row) -> str:
    """Undo a numeric column's export format, such as 17.0 or 1.70E+01."""
    if match := _SCIENTIFIC_NOTATION.fullmatch(text):
        digits, digit_count = match[1] + match[2], int(match[3]) + 1
        if len(digits) < digit_count:
            raise StyleFlowError(
                f'{row.location}: "{text}" is a long id that a spreadsheet has rounded. '
                "Export the table again, with that column formatted as Text."
            )
        return text if digits[digit_count:].strip("0") else digits[:digit_count]
    return re.sub(r"^(\d+)\.0$", r"\1", unicodedata.normalize("NFKC", text))


class _HtmlTextParser(HTMLParser):
    def extract_text(self, markup: str) -> str:
        self._parts: list[str] = []
        self.feed(markup)
        self.close()
        return " ".join(filter(None, self._parts))

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in ("script", "style"):
            self._parts.append(data.strip())


def _list_fields(schemas: Sequence[Schema]) -> list[str]:
    return list(dict.fromkeys(name for s in schemas for name in (*s.required, *s.optional)))


def _parse_mapping(columns: Sequence[str], schemas: Sequence[Schema]) -> dict[str, list[str]]:
    """Return the headers of each field. A field may be repeated, once per table."""
    fields, mapping = _list_fields(schemas), defaultdict(list)
    for entry in columns:
        name, separator, header = entry.partition("=")
        name = normalize_header(name)
        name = name.replace("color", "colour")
        if not separator or name not in fields:
            raise StyleFlowError(
                f'--columns got "{entry}". Write FIELD=HEADER, where FIELD is one of: '
                f"{', '.join(fields)}. Put the tables before --columns."
            )
        mapping[name].append(header)
    return mapping


def _apply_mapping(
    mapping: dict[str, list[str]], schemas: Sequence[Schema], defaults: Mapping[str, Sequence[str]]
) -> dict[str, Sequence[str]]:
    """A mapped header serves only its mapped fields. An empty header disables a field."""
    mapped_keys = {normalize_header(header) for headers in mapping.values() for header in headers}
    aliases = dict(defaults)
    for name in _list_fields(schemas):
        unmapped_keys = [key for key in defaults.get(name, (name,)) if key not in mapped_keys]
        headers = mapping.get(name, [])
        aliases[name] = headers if "" in headers else [*headers, *unmapped_keys]
    return aliases


def _check_required_fields(tables: Sequence[Table], advice: str = "") -> None:
    if (closest := reader.select_closest_table(tables)).missing_fields:
        raise StyleFlowError(
            f"{reader.format_missing_fields(closest)} Map its headers with --columns, such as "
            f'--columns {closest.missing_fields[0]}="HEADER".{advice}'
        )


def _check_mapping(mapping: dict[str, list[str]], tables: Sequence[Table]) -> None:
    headers = [header for table in tables for header in table.headers if header]
    keys = {"", *map(normalize_header, headers)}
    if all(table.schema is SAVED_PAIRS for table in tables):
        return  # a saved recipe's mapping describes the tables that the pairs came from
    for name, mapped_headers in mapping.items():
        for header in mapped_headers:
            if normalize_header(header) not in keys:
                raise StyleFlowError(
                    f'--columns {name}="{header}": no table has that column. '
                    f"Use one of: {', '.join(dict.fromkeys(headers))[:600]}."
                )


def _describe_columns(table: Table) -> str:
    if table.missing_fields:
        return f"Not read: {reader.format_missing_fields(table)}"
    field_by_index = {index: name for name, index in reversed(table.columns.items())}
    used, unused = [], []
    for index, header in enumerate(table.headers):
        if name := field_by_index.get(index):
            used.append(header if normalize_header(header) == name else f"{header} (as {name})")
        elif header:
            unused.append(header)
    return (
        f"{table.name}: columns used: {', '.join(used)}; not used: {', '.join(unused) or 'none'}."
    )

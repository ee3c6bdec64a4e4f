"""Parse delimited text, workbooks and JSON into records of text cells."""

import csv
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import StyleFlowError

Record = tuple[int, list[str]]  # 1-based row number, cells

MAX_HEADER_ROW = 50
DELIMITERS = ",;\t|"
_MAX_HEADER_LENGTH = 20_000
_MAX_CELL_LENGTH = 2**31 - 1  # a C long on Windows; csv's default is 131,072


def split_first_lines(text: str, delimiter: str) -> list[Record]:
    """Return the candidate headers. Each line is split alone, so a title's quotes are harmless."""
    lines = itertools.islice(_iterate_lines(text), MAX_HEADER_ROW)
    return [
        (number, next(_create_reader([line[:_MAX_HEADER_LENGTH]], delimiter), []))
        for number, line in enumerate(lines, 1)
    ]


def parse_delimited(text: str, delimiter: str, skipped_lines: int, path: Path) -> Iterator[Record]:
    csv.field_size_limit(_MAX_CELL_LENGTH)
    lines, raw_lines = itertools.tee(itertools.islice(_iterate_lines(text), skipped_lines, None))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line_count = 0
    try:
        for cells in reader:
            record_lines = list(itertools.islice(raw_lines, reader.line_num - line_count))
            if len(record_lines) > 1:
                # Only strict parsing detects a stray quote that has consumed the following rows.
                list(_create_reader(record_lines, delimiter, strict=True))
            yield skipped_lines + line_count + 1, cells
            line_count = reader.line_num
    except csv.Error as error:
        raise StyleFlowError(
            f"{path}, row {skipped_lines + line_count + 1}: a quote is never closed ({error}). "
            'Close it, and write a quote inside a cell as "".'
        ) from None


def read_workbook(path: Path) -> dict[str, list[Record]]:
    """Return the records of each visible sheet, by name."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    except ImportError:  # ComfyUI does not depend on it
        raise StyleFlowError(
            f'{path} needs a workbook reader. Save it as "CSV UTF-8", or install the '
            "python-calamine package."
        ) from None
    load_merged_cells = path.suffix.lower() != ".ods"  # calamine does not support them there
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            return {
                sheet.name: _read_sheet(
                    workbook.get_sheet_by_name(sheet.name, load_merged_cells=load_merged_cells)
                )
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
            }
    except (CalamineError, OSError) as error:
        raise StyleFlowError(
            f"{path} cannot be read as a workbook ({error}). Save it again, without a password."
        ) from None


def parse_json(text: str, path: Path) -> list[Record]:
    """Parse an array of objects, or one object per line. Record 0 has every key."""
    is_array = text.lstrip().startswith("[")
    objects = []
    number = 1
    try:
        if is_array:
            objects = list(enumerate(json.loads(text), 1))
        else:
            for number, line in enumerate(_iterate_lines(text), 1):
                if line.strip():
                    objects.append((number, json.loads(line)))
    except json.JSONDecodeError as error:
        raise StyleFlowError(
            f"{path}, row {error.lineno if is_array else number} is not a JSON object "
            f"({error.msg}). Write one object per line, or an array of objects."
        ) from None
    for number, row in objects:
        if not isinstance(row, dict):
            raise StyleFlowError(f"{path}, row {number} is not a JSON object. Use {{...}}.")
    keys = list(dict.fromkeys(key for _, row in objects for key in row))
    records = [(number, [_format_value(row.get(key)) for key in keys]) for number, row in objects]
    return [(0, keys), *records]


def _iterate_lines(text: str) -> Iterator[str]:
    """Unlike `str.splitlines`, split only at CR, LF and CRLF, and copy no more than a line."""
    return (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def _create_reader(lines: list[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _read_sheet(sheet: Any) -> list[Record]:
    rows = [list(map(_format_value, row)) for row in sheet.to_python(skip_empty_area=False)]
    # Only the first cell of a merged range stores the value, which applies to each of its rows.
    for (first_row, column), (last_row, _) in sheet.merged_cell_ranges or ():
        for row in rows[first_row + 1 : last_row + 1]:
            row[column : column + 1] = rows[first_row][column : column + 1]
    return list(enumerate(rows, 1))


def _format_value(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_format_value, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # a workbook stores the id 17 as 17.0
    return "" if value is None else str(value)

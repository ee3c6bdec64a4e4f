"""Render a workbook's numbers as it displays them. calamine reads only their values."""

import posixpath
import re
import zipfile
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from xml.etree import ElementTree

from ..errors import StyleFlowError
from .table_reader import Row, Table, clean_cell

_READABLE_SUFFIXES, _OTHER_SUFFIXES = (".xlsx", ".xlsm"), (".xls", ".xlsb", ".ods")
# ECMA-376, 18.8.30. Other ids that a file does not define are dates, or depend on the locale.
_BUILT_IN_CODES = {0: "General", 1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 49: "General"}
_BUILT_IN_CODES |= {37: "#,##0", 38: "#,##0", 39: "#,##0.00", 40: "#,##0.00"}
# Quoted, escaped, a currency, a plain symbol; then a colour, padding and a fill, which are dropped.
_LITERAL = r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|([^\w"\\\[#.,;%/?@*])|\[\w+\]|[_*].'
_CODE = re.compile(
    rf"(?P<prefix>(?:{_LITERAL})*)(?P<digits>[#,]*0+)(?:\.(?P<decimals>0+))?"
    rf"(?P<suffix>(?:{_LITERAL})*)(?:;.*)?"
)


class NumberFormats:
    def __init__(self, path: Path) -> None:
        suffix = path.suffix.lower()
        self._default_code = "" if suffix in _OTHER_SUFFIXES else None
        self._codes = _read_format_codes(path) if suffix in _READABLE_SUFFIXES else {}

    def get_displayed_text(self, table: Table, row: Row, field: str) -> str:
        column = table.columns[field]
        text, codes = clean_cell(row.cells[column]), self._codes.get(table.worksheet, {})
        code = codes.get((row.number, column), self._default_code)
        if code is None or not re.fullmatch(r"\d[\d.: -]*", text):  # a number or a date
            return text
        if code.lower() in ("general", "@"):
            return f"{float(text):.11g}" if "." in text else text
        match = _CODE.fullmatch(code)
        if not match or not re.fullmatch(r"\d+(\.\d+)?", text):
            raise StyleFlowError(
                f"{row.location}: {field} is stored as {text}, in a number format that cannot be "
                'read. Type it as text, or save the sheet as "CSV UTF-8".'
            )
        digits, precision = match["digits"], len(match["decimals"] or "")
        value = Decimal(f"{float(text):.15g}").scaleb(precision).to_integral_value(ROUND_HALF_UP)
        width = digits.count("0") + (precision and precision + 1)
        number = f"{value.scaleb(-precision):0{width}{',' * (',' in digits)}.{precision}f}"
        prefix, suffix = (re.sub(_LITERAL, r"\1\2\3\4", match[k]) for k in ("prefix", "suffix"))
        return f"{prefix}{number}{suffix}".strip()


def _read_format_codes(path: Path) -> dict[str, dict[tuple[int, int], str]]:
    """Return the code of each numeric cell, by sheet name, row number and column index."""
    with zipfile.ZipFile(path) as archive:

        def find_elements(name: str, query: str) -> list[ElementTree.Element]:
            name = posixpath.join("/xl", name)[1:]
            content = archive.read(name) if name in archive.namelist() else "<empty/>"
            return ElementTree.fromstring(content).findall(query)

        definitions = find_elements("styles.xml", "{*}numFmts/*")
        codes = _BUILT_IN_CODES | {
            int(e.attrib["numFmtId"]): e.attrib["formatCode"] for e in definitions
        }
        styles = [
            codes.get(int(style.get("numFmtId", 0)), "")
            for style in find_elements("styles.xml", "{*}cellXfs/*")
        ]
        links = {
            e.get("Id"): e.attrib["Target"] for e in find_elements("_rels/workbook.xml.rels", "*")
        }
        sheets: dict[str, dict[tuple[int, int], str]] = {}
        for sheet in find_elements("workbook.xml", "{*}sheets/*"):
            [link_id] = (value for key, value in sheet.items() if key.endswith("}id"))
            sheets[sheet.attrib["name"]] = {
                _parse_reference(cell.attrib["r"]): (styles or ["General"])[int(cell.get("s", 0))]
                for cell in find_elements(links[link_id], ".//{*}c[@r]")
                if cell.get("t", "n") == "n"
            }
    return sheets


def _parse_reference(reference: str) -> tuple[int, int]:
    """Return (7, 27) for "AB7"."""
    letters, column = reference.rstrip("0123456789"), 0
    for letter in letters:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(reference[len(letters) :]), column - 1

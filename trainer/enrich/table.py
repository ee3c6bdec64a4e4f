"""Update OUT/pairs.csv. A rerun fills empty cells and adds new pairs, and keeps manual edits."""

import functools
import json
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from styleflow.data import table_reader as reader
from styleflow.data.image_paths import format_path_cell
from styleflow.data.pair import Pair
from styleflow.errors import StyleFlowError
from styleflow.storage.database import Database
from styleflow.storage.tables import escape_formula, write_records

Cells = dict[str, str]  # by column name

TEXT_COLUMNS = ("high", "medium", "low", "category", "colour", "fit", "material", "details")
_COLUMNS = ("seed", "target", *TEXT_COLUMNS, "doubt", "split", "group", "id")
_MATCHER = reader.HeaderMatcher(
    [reader.Schema(("seed", "target", "id"), _COLUMNS)], {"colour": ("colour", "color")}
)


@dataclass
class EnrichedPair:
    pair: Pair
    target_digest: str
    source_cells: Cells  # the TEXT_COLUMNS that the input table provides
    extra_cells: Cells  # the input table's other cells, by header
    generated_cells: Cells  # TEXT_COLUMNS and "doubt"


class PairsTable:
    """Holds cells verbatim, so that a cell that is not assigned is saved unchanged."""

    def __init__(self) -> None:
        self.headers: list[str] = []
        self.rows: list[dict[int, str]] = []  # by index in `headers`
        self._indices: dict[str, int] = {}  # by normalized header

    def load(self, path: Path) -> None:
        [table] = reader.open_tables(path, _MATCHER)
        if table.missing_fields:
            raise StyleFlowError(f"{reader.format_missing_fields(table)} Restore its header row.")
        self.headers = table.headers
        keys = map(reader.normalize_header, table.headers)
        self._indices = {key: index for index, key in enumerate(keys)} | table.columns
        self.rows = [dict(enumerate(row.cells)) for row in table.iterate_rows()]

    def save(self, path: Path) -> None:
        indices = range(len(self.headers))
        records = ([row.get(index, "") for index in indices] for row in self.rows)
        write_records(path, self.headers, records)

    def get_cells(self, row: dict[int, str]) -> Cells:
        """Return the standard columns that the table has."""
        indices = ((name, self._indices[name]) for name in _COLUMNS if name in self._indices)
        return {name: reader.clean_cell(row.get(index, "")) for name, index in indices}

    def set_cells(self, row: dict[int, str], cells: Mapping[str, str]) -> None:
        for header, text in cells.items():
            key = reader.normalize_header(header)
            if key not in self._indices:
                self._indices[key] = len(self.headers)
                self.headers.append(str(escape_formula(header)))
            row[self._indices[key]] = str(escape_formula(text))


def update_table(
    table: PairsTable, path: Path, pairs: Sequence[EnrichedPair], cache: Database
) -> list[tuple[Pair, Cells]]:
    """Merge `pairs` into `table` and save it. Return the rows of those that were not deleted."""
    pairs_by_id = _assign_row_ids(pairs)
    # The cells that the last run wrote, by row id. A cell that differs is a user's edit.
    stored = cache.fetch_rows("SELECT * FROM written") if table.rows else []
    previous_by_id = {row_id: json.loads(value) for row_id, value in stored}
    edits = _find_edits(table, pairs_by_id, previous_by_id)
    known_ids = previous_by_id.keys() | {table.get_cells(row)["id"] for row in table.rows}
    format_path = functools.cache(functools.partial(_format_relative_path, path.parent.resolve()))
    for row_id, enriched in pairs_by_id.items():
        if row_id not in known_ids:  # a deleted row stays deleted
            _append_row(table, row_id, enriched, format_path)

    written_by_id, result = {}, []
    for row in table.rows:
        cells = table.get_cells(row)
        if cells["id"] not in pairs_by_id:
            continue
        enriched, previous = pairs_by_id[cells["id"]], previous_by_id.get(cells["id"], {})
        written = written_by_id[cells["id"]] = _merge_cells(enriched, previous)
        target_edits = edits[enriched.target_digest]
        updates = {"doubt": "" if target_edits else enriched.generated_cells.get("doubt", "")}
        for name, text in written.items():
            if cells.get(name, "") == previous.get(name, ""):  # this cell was not edited
                updates[name] = target_edits.get((name, previous.get(name, text)), text)
        table.set_cells(row, updates)
        result.append((enriched.pair, table.get_cells(row)))
    table.save(path)
    with cache.transaction() as connection:
        entries = ((row_id, json.dumps(value)) for row_id, value in written_by_id.items())
        connection.executemany("INSERT OR REPLACE INTO written VALUES (?, ?)", entries)
    return result


def _assign_row_ids(pairs: Sequence[EnrichedPair]) -> dict[str, EnrichedPair]:
    """A pair that is repeated with other text gets another row, whose id has a numeric suffix."""
    pairs_by_id = {}
    variants: dict[str, list[Cells]] = defaultdict(list)
    for enriched in pairs:
        pair_id = enriched.pair.id
        if enriched.source_cells not in variants[pair_id]:
            variants[pair_id].append(enriched.source_cells)
            count = len(variants[pair_id])
            pairs_by_id[pair_id if count == 1 else f"{pair_id}-{count}"] = enriched
    return pairs_by_id


def _find_edits(
    table: PairsTable, pairs_by_id: dict[str, EnrichedPair], previous_by_id: dict[str, Cells]
) -> dict[str, dict[tuple[str, str], str]]:
    """Return, by target digest, the new text for each (column, old text) that a user corrected."""
    edits: dict[str, dict[tuple[str, str], str]] = defaultdict(dict)
    for cells in map(table.get_cells, table.rows):
        if enriched := pairs_by_id.get(cells["id"]):
            for name, old_text in previous_by_id.get(cells["id"], {}).items():
                if cells.get(name, old_text) != old_text:
                    edits[enriched.target_digest][name, old_text] = cells[name]
    return edits


def _merge_cells(enriched: EnrichedPair, previous: Cells) -> Cells:
    sources = (enriched.generated_cells, previous, enriched.source_cells)
    return {
        name: " ".join(next(filter(None, (cells.get(name) for cells in sources)), "").split())
        for name in TEXT_COLUMNS
    }


def _format_relative_path(directory: Path, path: str) -> str:
    try:
        return format_path_cell(os.path.relpath(path, directory))
    except ValueError:  # the path is on another Windows drive
        return path


def _append_row(
    table: PairsTable, row_id: str, enriched: EnrichedPair, format_path: Callable[[str], str]
) -> None:
    pair = enriched.pair
    cells = dict.fromkeys(_COLUMNS, "") | {"split": pair.split, "group": pair.group, "id": row_id}
    cells |= {"seed": format_path(pair.seed), "target": format_path(pair.target)}
    for header, text in enriched.extra_cells.items():
        is_reserved = reader.normalize_header(header) in _COLUMNS
        cells[f"source {header}" if is_reserved else header] = text
    table.rows.append({})
    table.set_cells(table.rows[-1], cells)

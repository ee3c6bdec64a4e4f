"""Save and load a run's files: results.json, per-item scores, and the scored pairs."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from styleflow.data.discovery import SPLIT_FILENAME
from styleflow.data.table_reader import read_rows
from styleflow.errors import StyleFlowError
from styleflow.storage.files import write_json
from styleflow.storage.tables import write_rows

from .metrics.columns import COLUMNS
from .schema import Results
lazy from .scoring import ScoredSplits  # imports PyTorch, which the study server does not need

FORMAT_VERSION = 1
RESULTS_FILE, ITEMS_FILE, REPORT_FILE = "results.json", "items.csv", "report.html"
PAIRS_FILE = f"scored/{SPLIT_FILENAME}"  # a training run may save its own in the same directory
OUTPUT_KIND = "the evaluation"


@dataclass
class StoredRun:
    directory: Path
    results: Results
    # Both are in the order of the items' ids.
    item_scores: dict[tuple[str, str, str], list[float]]  # by dataset, condition label and metric
    instructions: dict[tuple[str, str], list[str]]  # by dataset and condition label


def list_result_files(*directories: Path) -> list[Path]:
    names = RESULTS_FILE, ITEMS_FILE, PAIRS_FILE, REPORT_FILE
    return [directory / name for directory in directories for name in names]


def save_results(directory: Path, results: Results, scored_splits: ScoredSplits) -> None:
    rows = [
        {"dataset": split.dataset, "row": condition.label, "id": pair.id}
        | {"category": pair.category, "instruction": condition.get_instruction(pair)}
        | {name: _format_score(values[index]) for name, values in scores.item_scores.items()}
        for split, conditions in scored_splits
        for condition, scores in conditions.items()
        for index, pair in enumerate(scores.items)
    ]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    write_rows(directory / ITEMS_FILE, columns, rows, OUTPUT_KIND)
    pairs = [pair for split, _ in scored_splits for pair in split.items]
    replace(scored_splits[0][0].data, pairs=pairs).save(directory / PAIRS_FILE, OUTPUT_KIND)
    write_json(directory / RESULTS_FILE, {"format_version": FORMAT_VERSION, **results}, OUTPUT_KIND)


def read_results(directory: Path) -> Results:
    path = directory / RESULTS_FILE
    try:
        results = json.loads(path.read_bytes())
        version = results["format_version"]
    except OSError, ValueError, KeyError, TypeError:
        raise StyleFlowError(
            f"{directory} has no readable {RESULTS_FILE}. Pass the --output of an evaluation."
        ) from None
    if version > FORMAT_VERSION:
        raise StyleFlowError(f"{path} has a later format_version ({version}). Update StyleFlow.")
    return results


def load_results(directory: Path) -> StoredRun:
    results = read_results(directory)
    item_scores, instructions = defaultdict(list), defaultdict(list)
    rows = (row for _, row in read_rows(directory / ITEMS_FILE, ("dataset", "row", "id")))
    for row in sorted(rows, key=lambda row: row["id"]):
        instructions[row["dataset"], row["row"]].append(row.get("instruction", ""))
        for metric in filter(row.get, COLUMNS):
            item_scores[row["dataset"], row["row"], metric].append(float(row[metric]))
    return StoredRun(directory, results, dict(item_scores), dict(instructions))


def _format_score(score: float) -> float | str:
    return "" if math.isnan(score) else float(score)

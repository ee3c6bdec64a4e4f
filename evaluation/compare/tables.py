"""Rank runs on each metric, beside the paper's published rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from styleflow.data.table_reader import read_rows
from styleflow.text.instructions import DETAIL_LEVELS

from ..conditions import NO_INSTRUCTION
from ..metrics.columns import COLUMNS
from ..metrics.significance import compute_p_value
from ..results import StoredRun
from .comparability import check_comparable, list_setting_differences

_METRICS_BY_TITLE = {
    "generation quality": ("fid", "kid", "lpips", "clip"),
    "catalogue alignment": ("mrr@50", "recall@50", "ndcg@50"),
}
_PUBLISHED_PATH = Path(__file__).with_name("published.csv")


@dataclass
class Cell:
    value: float
    rank: int = 0  # 1 is the best run; 0 is unranked
    p_value: float | None = None  # only for the best run, tested against the second best


@dataclass
class TableRow:
    level: str
    method: str
    cells: dict[str, Cell]  # by metric
    published: bool = False


@dataclass
class Table:
    dataset: str
    title: str
    metrics: tuple[str, ...]
    rows: list[TableRow]
    notes: list[str]


def build_tables(runs: Sequence[StoredRun]) -> list[Table]:
    named_runs = {run.results["name"]: run for run in runs}
    if len(named_runs) < len(runs):
        named_runs = {str(run.directory): run for run in runs}
    check_comparable(named_runs)
    published = [row for _, row in read_rows(_PUBLISHED_PATH, ("dataset", "level", "method"))]
    tables = []
    for dataset in dict.fromkeys(name for run in runs for name in run.results["datasets"]):
        dataset_runs = {k: r for k, r in named_runs.items() if dataset in r.results["datasets"]}
        paper_rows = [row for row in published if row["dataset"] == dataset]
        first_results = next(iter(dataset_runs.values())).results
        summaries = [run.results["datasets"][dataset] for run in dataset_runs.values()]
        run_notes = [note for summary in summaries for note in summary["notes"]]
        differences = list_setting_differences(dataset_runs, dataset)
        for title, metrics in _METRICS_BY_TITLE.items():
            rows = []
            for level in (*DETAIL_LEVELS, NO_INSTRUCTION):
                rows += _rank_runs(dataset_runs, dataset, level, metrics)
                rows += [
                    _parse_paper_row(row, metrics) for row in paper_rows if row["level"] == level
                ]
            notes = [f"{summaries[0]['items']} pairs.", *dict.fromkeys(run_notes), *differences]
            if paper_rows:
                notes += _list_protocol_differences(first_results["protocol"], metrics)
            tables.append(Table(dataset, f"{dataset}: {title}", metrics, rows, notes))
    return tables


def _rank_runs(
    runs: Mapping[str, StoredRun], dataset: str, level: str, metrics: Sequence[str]
) -> list[TableRow]:
    rows = []
    for method, run in runs.items():
        if summary := run.results["datasets"][dataset]["rows"].get(level):
            estimates = summary["metrics"]
            cells = {name: Cell(estimates[name]["value"]) for name in metrics if name in estimates}
            rows.append(TableRow(level, method, cells))
    for metric in metrics:
        cells = {row.method: row.cells[metric] for row in rows if metric in row.cells}
        if len(cells) < 2:
            continue
        descending = bool(COLUMNS[metric].higher_is_better)
        values = sorted({cell.value for cell in cells.values()}, reverse=descending)
        for cell in cells.values():
            cell.rank = values.index(cell.value) + 1
        best, second, *_ = sorted(cells, key=lambda method: cells[method].rank)
        key = dataset, level, metric
        if key in runs[best].item_scores and key in runs[second].item_scores:
            cells[best].p_value = compute_p_value(
                runs[best].item_scores[key], runs[second].item_scores[key]
            )
    return rows


def _parse_paper_row(row: Mapping[str, str], metrics: Sequence[str]) -> TableRow:
    cells = {metric: Cell(float(row[metric])) for metric in metrics if row[metric]}
    return TableRow(row["level"], f"{row['method']} (published)", cells, published=True)


def _list_protocol_differences(protocol: Mapping[str, object], metrics: Sequence[str]) -> list[str]:
    notes = [
        "Published rows are copied from the paper and are not ranked. It does not state its number "
        "of test pairs, on which every metric depends."
    ]
    if protocol["split"] != "test":
        notes.append(f"They are on the test split, and these runs on {protocol['split']}.")
    if protocol["protocol"] != "authors":
        notes.append("The authors use the same noise for every batch; here each item has its own.")
    if "fid" in metrics and protocol.get("fid_resize") != "torch-fidelity":
        notes.append("The authors' FID and KID use torch-fidelity's resizing; here it antialiases.")
    if "fid" in metrics and protocol["fid_reference"] != "photos":
        notes.append("The authors' FID and KID reference is all images; here it is the targets.")
    if "lpips" in metrics:
        size = protocol["lpips_size"]
        notes.append(f"LPIPS is at {size} px; the paper says 224, and its code uses 256.")
    return notes

"""The self-contained HTML report: baseline comparisons, tables, plots and a gallery."""

import base64
import io
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from styleflow.data.subsampling import subsample_evenly
from styleflow.html_pages import render_template
from styleflow.storage.files import write_text

from .metrics.columns import COLUMNS
from .protocol import WEIGHT_FIELDS
from .results import OUTPUT_KIND, REPORT_FILE
from .schema import DatasetSummary, ItemScores, Results
from .scoring import ScoredSplits

_TEMPLATE_PATH = Path(__file__).parent / "templates" / "report.html"
_GALLERY_ITEM_COUNT, _WORST_ITEM_COUNT, _MAX_PLOT_COLUMNS = 8, 4, 5


def write_report(directory: Path, results: Results, scored_splits: ScoredSplits) -> None:
    sections = []
    for split, scores in scored_splits:
        summary = results["datasets"][split.dataset]
        computed = {name for row in summary["rows"].values() for name in row["metrics"]}
        metrics = [name for name in COLUMNS if name in computed]
        plot = _plot_metrics(summary, metrics)
        sections.append(dict(summary, split=split, scores=scores, metrics=metrics, plot=plot))
    context = {"results": results, "sections": sections, "columns": COLUMNS}
    context["weight_fields"] = WEIGHT_FIELDS  # local paths, which a shared report omits
    html = render_template(_TEMPLATE_PATH, select_gallery_items=_select_gallery_items, **context)
    write_text(directory / REPORT_FILE, html, OUTPUT_KIND)


def _select_gallery_items(scores: ItemScores) -> dict[str, list[int]]:
    errors = scores.get("rank", scores["colour_error"])
    return {
        "Evenly spaced items": subsample_evenly(range(len(errors)), _GALLERY_ITEM_COUNT),
        "Worst items": np.argsort(-errors)[:_WORST_ITEM_COUNT].tolist(),
    }


def _plot_metrics(summary: DatasetSummary, metrics: list[str]) -> str:
    """Plot each metric against the detail level, least detailed first. Return a data URL."""
    rows = {key: row for key, row in reversed(summary["rows"].items()) if row["kind"] == "plain"}
    column_count = min(len(metrics), _MAX_PLOT_COLUMNS)
    row_count = math.ceil(len(metrics) / _MAX_PLOT_COLUMNS)
    figure = Figure(figsize=(2.4 * column_count, 2 * row_count), layout="constrained")
    for index, name in enumerate(metrics, 1):
        axes = figure.add_subplot(row_count, column_count, index)
        points = {key: row["metrics"][name] for key, row in rows.items() if name in row["metrics"]}
        values = [point["value"] for point in points.values()]
        axes.plot(list(points), values, "o-", color="#2a5d8a")
        for label, point in points.items():
            if "interval" in point:
                axes.plot([label, label], point["interval"], color="#2a5d8a", alpha=0.4)
        axes.set_title(COLUMNS[name].label, fontsize=10)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=96)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"

"""Format comparison tables as Markdown, CSV and LaTeX, with method names escaped."""

import re
from collections.abc import Callable
from pathlib import Path

from styleflow.storage.files import write_text
from styleflow.storage.tables import write_rows

from ..metrics.columns import COLUMNS
from ..metrics.significance import SIGNIFICANCE_LEVEL
from ..results import OUTPUT_KIND
from .tables import Table

_MARKDOWN_FILE, _LATEX_FILE, _CSV_FILE = "comparison.md", "comparison.tex", "comparison.csv"
_CSV_COLUMNS = ("dataset", "level", "method", "published", "metric", "value", "place", "p")
_LEGEND = (
    "Bold is best and underlined second best; * is better than the second at Wilcoxon p < 0.05."
)
_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
} | {character: "\\" + character for character in "&%$#_{}"}


def list_table_files(directory: Path) -> list[Path]:
    return [directory / name for name in (_MARKDOWN_FILE, _LATEX_FILE, _CSV_FILE)]


def save_tables(tables: list[Table], directory: Path) -> None:
    write_text(directory / _MARKDOWN_FILE, format_markdown(tables), OUTPUT_KIND)
    write_text(directory / _LATEX_FILE, format_latex(tables), OUTPUT_KIND)
    rows = [
        dict(vars(row), dataset=table.dataset, metric=metric)
        | {"value": cell.value, "place": cell.rank, "p": cell.p_value}
        for table in tables
        for row in table.rows
        for metric, cell in row.cells.items()
    ]
    write_rows(directory / _CSV_FILE, _CSV_COLUMNS, rows, OUTPUT_KIND)


def format_markdown(tables: list[Table]) -> str:
    blocks = []
    for table in tables:
        header, *body = _format_cells(table, _escape_markdown, {1: "**{}**", 2: "<u>{}</u>"}, r"\*")
        lines = (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))
        caption = _escape_markdown(" ".join([_LEGEND, *table.notes]))
        blocks += [f"## {_escape_markdown(table.title)}", "\n".join(lines), caption]
    return "\n\n".join(blocks) + "\n"


def format_latex(tables: list[Table]) -> str:
    lines = []
    for table in tables:
        rows = _format_cells(
            table, _escape_latex, {1: r"\textbf{{{}}}", 2: r"\underline{{{}}}"}, "$^*$"
        )
        header, *body = (" & ".join(row) + r" \\" for row in rows)
        lines += [
            r"\begin{table}\centering",
            rf"\caption{{{_escape_latex(' '.join([table.title + '.', _LEGEND, *table.notes]))}}}",
            rf"\begin{{tabular}}{{ll{'r' * len(table.metrics)}}}\hline",
            header + r" \hline",
            *body,
            r"\hline\end{tabular}\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(text.split()))


def _escape_latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX_ESCAPES))


def _format_cells(
    table: Table, escape: Callable[[str], str], rank_formats: dict[int, str], asterisk: str
) -> list[list[str]]:
    grid = [["Level", "Method", *(COLUMNS[metric].label for metric in table.metrics)]]
    for row in table.rows:
        texts = dict.fromkeys(table.metrics, "-")
        for metric, cell in row.cells.items():
            decimals = 4 if "@" in metric else COLUMNS[metric].decimals
            texts[metric] = rank_formats.get(cell.rank, "{}").format(f"{cell.value:.{decimals}f}")
            if cell.p_value is not None and cell.p_value < SIGNIFICANCE_LEVEL:
                texts[metric] += asterisk
        grid.append([row.level, escape(row.method), *texts.values()])
    return grid

"""A study's summary statistics, in the form that the paper reports."""

import statistics
from collections import defaultdict

from styleflow.storage.outputs import check_outputs
from styleflow.storage.tables import write_rows

from .config import Summary
from .design import QUESTIONS, Question
from .ratings import EXPORT_COLUMNS, OUTPUT_KIND, RatingsDatabase


def summarize_study(config: Summary) -> str:
    database = RatingsDatabase(config.ratings)
    rows, questions = database.export_rows(), QUESTIONS[database.kind]
    if config.csv:
        check_outputs([config.csv], OUTPUT_KIND, [config.ratings], config.overwrite)
        write_rows(config.csv, EXPORT_COLUMNS, rows, OUTPUT_KIND)
    group_column = "level" if database.kind == "instructions" else "method"
    ratings = defaultdict(list)
    for row in rows:
        ratings[row[group_column], row["question"]].append(float(row["value"]))
    lines = [
        f"{len({row['session'] for row in rows})} participants. Ratings are mean ± standard "
        "deviation; proportions of yes are ± their standard error."
    ]
    for group in sorted({group for group, _ in ratings}):
        texts = [_format_ratings(question, ratings[group, question.name]) for question in questions]
        lines.append(f"{group} ({len(ratings[group, 'quality'])} rated): {', '.join(texts)}")
    return "\n".join(lines)


def _format_ratings(question: Question, values: list[float]) -> str:
    mean = statistics.fmean(values)
    if question.min_rating is None:
        standard_error = (mean * (1 - mean) / len(values)) ** 0.5
        return f"{question.name} {mean:.1%} ± {standard_error:.1%}"
    standard_deviation = statistics.stdev(values) if len(values) > 1 else 0
    return f"{question.name} {mean:.2f} ± {standard_deviation:.2f}"

"""Confidence intervals, and paired significance tests against the baseline conditions."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from ..conditions import Condition
from ..schema import BaselineComparison, Estimate, ItemScores
from .columns import COLUMNS

SIGNIFICANCE_LEVEL = 0.05
_MIN_PAIR_COUNT = 30
_TESTED_METRICS = ("similarity", "colour_error", "compatibility")
_BASELINE_LABELS = {"base": "the base alone", "shuffled": "shuffled seeds"}


def bootstrap_mean(scores: np.ndarray) -> Estimate:
    """Return the mean and its 95% percentile bootstrap interval."""
    mean = float(scores.mean())
    if len(scores) < 2 or np.ptp(scores) == 0:
        return {"value": mean, "interval": [mean, mean]}
    result = stats.bootstrap(
        (scores,), np.mean, n_resamples=2000, batch=50, method="percentile", random_state=0
    )
    return {"value": mean, "interval": [float(bound) for bound in result.confidence_interval]}


def compute_p_value(first: ArrayLike, second: ArrayLike) -> float:
    """Return the two-sided p-value of the Wilcoxon signed-rank test."""
    return 1.0 if np.array_equal(first, second) else float(stats.wilcoxon(first, second).pvalue)


def compare_baselines(scores: Mapping[Condition, ItemScores]) -> list[BaselineComparison]:
    return [
        _compare_baseline(condition, scores[Condition("plain", condition.level)], baseline)
        for condition, baseline in scores.items()
        if condition.kind in _BASELINE_LABELS
    ]


def _compare_baseline(
    condition: Condition, adapter: ItemScores, baseline: ItemScores
) -> BaselineComparison:
    """The outcome is "better" if every significant difference favours the adapter."""
    metrics = [name for name in _TESTED_METRICS if name in adapter and name in baseline]
    tests, improvements = {}, set()
    for name in metrics:
        adapter_mean, baseline_mean = float(adapter[name].mean()), float(baseline[name].mean())
        p_value = compute_p_value(adapter[name], baseline[name])
        tests[name] = {"ours": adapter_mean, "theirs": baseline_mean, "p": p_value}
        if p_value < SIGNIFICANCE_LEVEL / len(metrics):  # Bonferroni correction
            improvements.add((adapter_mean > baseline_mean) == COLUMNS[name].higher_is_better)
    pair_count, label = len(adapter["colour_error"]), _BASELINE_LABELS[condition.kind]
    if pair_count < _MIN_PAIR_COUNT:
        outcome, text = "unclear", f"Too few pairs ({pair_count}) for a test against {label}"
    elif not improvements:
        outcome = "unclear"
        text = f"No significant difference from {label} was found on {pair_count} pairs"
    elif improvements == {True, False}:
        outcome, text = "mixed", f"Better than {label} on one metric, and worse on another"
    else:
        outcome = "better" if improvements == {True} else "worse"
        text = f"{outcome.capitalize()} than {label}"
    return BaselineComparison(
        against=condition.kind, level=condition.level, outcome=outcome, text=text, tests=tests
    )

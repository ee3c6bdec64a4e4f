import numpy as np
import pytest

from evaluation.conditions import Condition
from evaluation.metrics.significance import compare_baselines


@pytest.mark.parametrize(
    ("pair_count", "improvement", "expected", "expected_text"),
    [
        (80, 9, "better", "Better than shuffled seeds"),
        (80, -9, "worse", "Worse than shuffled seeds"),
        (80, 0, "unclear", "No significant difference from shuffled seeds was found on 80 pairs"),
        (12, 9, "unclear", "Too few pairs (12) for a test against shuffled seeds"),
    ],
)
def test_outcome_depends_on_effect_and_sample_size(
    pair_count, improvement, expected, expected_text
):
    errors = np.random.default_rng(0).normal(100, 5, (2, pair_count))
    scores = {
        Condition("plain", "low"): {"colour_error": errors[0] - improvement},
        Condition("shuffled", "low"): {"colour_error": errors[1]},
    }
    [comparison] = compare_baselines(scores)
    assert (comparison["outcome"], comparison["text"]) == (expected, expected_text)

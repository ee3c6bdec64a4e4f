"""`python -m evaluation speed`"""

import json
import re

import pytest

from benchmarks.command import main
from benchmarks.suites import ranking
from styleflow import StyleFlowError


def test_a_suite_writes_the_released_files_and_keys(directory, monkeypatch):
    monkeypatch.setattr(ranking, "_IMAGE_COUNT", 50)
    main(["-o", str(directory), "--suites", "ranking"])
    assert {path.name for path in directory.iterdir()} == {"speed.json", "speed.md", "speed.png"}
    report = json.loads((directory / "speed.json").read_bytes())
    assert list(report["machine"]) == ["system", "cores", "threads", "gpu", "torch"]
    [row] = report["timings"]
    assert list(row) == ["case", "contender", "seconds", "spread", "memory", "ratio"]
    assert row["case"] == "ranking 50 against 50"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--rounds 0", "--rounds must be >= 1, got 0."),
        ("--cpu-steps 0", "--cpu-steps must be >= 1, got 0."),
        ("--batches 1 0", "--batches must be >= 1, got [1, 0]."),
        ("--sides 100", "--sides must be positive multiples of 16, got [100]."),
    ],
)
def test_an_invalid_flag_is_named_with_its_value(flags, expected, directory):
    with pytest.raises(StyleFlowError, match=re.escape(expected)):
        main(["-o", str(directory), *flags.split(), "--suites"])

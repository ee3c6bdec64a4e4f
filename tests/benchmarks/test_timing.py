"""The benchmark's arithmetic and report. No test compares wall-clock times."""

import json
from functools import partial

from benchmarks.report import save_report
from benchmarks.timing import time_interleaved


def test_functions_are_interleaved_and_the_warmup_is_excluded(directory):
    durations = {"slow": iter([99.0, 8.0, 4.0, 6.0]), "fast": iter([99.0, 1.0, 3.0, 2.0])}
    call_order = []

    def get_next_duration(name):
        call_order.append(name)
        return next(durations[name])

    functions = {name: partial(get_next_duration, name) for name in durations}
    timings = time_interleaved("case", functions, rounds=3, time_factor=10)
    assert call_order == ["slow", "fast"] * 4
    save_report(timings, directory)
    report = json.loads((directory / "speed.json").read_bytes())
    assert [(row["seconds"], row["spread"], row["ratio"]) for row in report["timings"]] == [
        (60, [40, 80], 1),
        (20, [10, 30], 3),
    ]
    markdown = (directory / "speed.md").read_text(encoding="utf-8")
    assert "| case | fast | 20 | 10 to 30 | 3.00 |" in markdown


def test_only_the_listed_functions_are_warmed_up():
    call_order = []
    functions = {name: partial(call_order.append, name) for name in ("cold", "warm")}
    time_interleaved("case", functions, rounds=1, warmup=["warm"])
    assert call_order == ["warm", "cold", "warm"]

"""`python -m evaluation speed`"""

import itertools
import json
import re
from types import SimpleNamespace

import pytest
from PIL import Image

from benchmarks.suites import mini
from benchmarks.timing import time_interleaved
from evaluation.__main__ import main
from styleflow import StyleFlow, StyleFlowError
from tests.support.processes import to_argv


def test_mini_suite_interleaves_both_models_and_writes_the_released_keys(directory, monkeypatch):
    calls = []

    def load_stub(source):
        def generate(seed_path, instruction, preset):
            calls.append((source, preset, seed_path.read_bytes()))
            return [Image.new("RGB", (16, 32))]

        return SimpleNamespace(generate=generate, config=SimpleNamespace(default_size=(16, 32)))

    (path := directory / "old.safetensors").touch()
    monkeypatch.setattr(StyleFlow, "load", load_stub)
    monkeypatch.setenv("COMFYUI_DIR", str(directory / "missing"))
    main(to_argv("speed", "-o", directory, "--suites", "mini", "--rounds", 1, "--other-mini", path))
    expected_round = list(itertools.product(("mini", str(path)), ("exact", "draft")))
    assert [call[:2] for call in calls] == expected_round * 2  # the warmup, and one round
    assert len({seed for *_, seed in calls}) == len(calls)
    assert {path.suffix for path in directory.glob("speed.*")} == {".json", ".md", ".png"}
    report = json.loads((directory / "speed.json").read_bytes())
    assert list(report["machine"]) == ["system", "cores", "threads", "gpu", "torch"]
    assert [row["contender"] for row in report["timings"]] == [
        f"{label} 16x32, {preset}, Python"
        for label in ("packaged", path.name)
        for preset in ("exact", "draft")
    ]
    expected_keys = ["case", "contender", "seconds", "spread", "memory", "ratio"]
    assert list(report["timings"][0]) == expected_keys


@pytest.mark.parametrize("name", ["speed.json", "speed.md", "speed.png"])
def test_a_foreign_file_requires_overwrite(name, directory, monkeypatch):
    monkeypatch.setattr(mini, "run_suite", lambda *_: time_interleaved("case", {"list": list}, 1))
    arguments, notes = to_argv("speed", "-o", directory, "--suites", "mini"), b"the user's notes"
    (directory / name).write_bytes(notes)
    with pytest.raises(StyleFlowError, match="--overwrite"):
        main(arguments)
    assert (directory / name).read_bytes() == notes
    main([*arguments, "--overwrite"])
    assert (directory / name).read_bytes() != notes
    main(arguments)  # its own output is replaced by default


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--rounds 0", "--rounds must be >= 1, got 0."),
        ("--cpu-steps 0", "--cpu-steps must be >= 1, got 0."),
        ("--batches 1 0", "--batches must be >= 1, got [1, 0]."),
        ("--sides 100", "--sides must be positive multiples of 16, got [100]."),
        ("--contenders exact --other-mini missing", "--other-mini must be a file, got missing."),
    ],
)
def test_an_invalid_flag_is_named_with_its_value(flags, expected, directory):
    with pytest.raises(StyleFlowError, match=re.escape(expected)):
        main(to_argv("speed", "-o", directory, *flags.split(), "--suites"))

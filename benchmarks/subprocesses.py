"""Run StyleFlow's commands in a subprocess, so that start-up is included."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path


def run_module(*arguments: object) -> None:
    argv = [sys.executable, "-m", *map(str, arguments)]
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)


def run_trainer(table: Path, options: Mapping[str, object]) -> list[dict[str, float]]:
    """Return the rows of log.jsonl. Only the encoding cache is kept, next to `table`."""
    with tempfile.TemporaryDirectory(dir=table.parent) as run_directory:
        options = {"output": run_directory, "cache": table.parent / "cache", **options}
        options |= {"validate-every": 0, "preview-every": 0}
        run_module("trainer", table, *(f"--{name}={value}" for name, value in options.items()))
        return list(map(json.loads, Path(run_directory, "log.jsonl").read_bytes().splitlines()))

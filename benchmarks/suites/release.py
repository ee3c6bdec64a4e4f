"""The time outside Mini's forward and backward passes, against another checkout of StyleFlow."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from styleflow.examples import resolve_example_path

from ..comfyui import REPOSITORY_ROOT
from ..config import SpeedConfig
from ..inputs import write_random_table
from ..timing import Timing, time_interleaved

_PROBE_PATH = Path(__file__).parents[1] / "probe.py"
_BATCH_SIZE = 256
Events = list[tuple[str, float]]


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    checkouts = {"baseline checkout": config.baseline} if config.baseline else {}
    checkouts["this checkout"] = REPOSITORY_ROOT
    functions = {
        name: partial(_time_command, path, temp_directory) for name, path in checkouts.items()
    }
    yield from time_interleaved(
        "one image, without the transformer and VAE", functions, config.rounds
    )
    table = write_random_table(temp_directory / "pairs.csv", _BATCH_SIZE, 16, (144, 192), "train")
    functions = {
        name: partial(_time_training_step, path, table) for name, path in checkouts.items()
    }
    case = f"a training step of {_BATCH_SIZE}, without the forward and backward passes"
    yield from time_interleaved(case, functions, config.rounds, warmup=())


def _time_command(checkout: Path, directory: Path) -> float:
    seed = resolve_example_path(Path("examples/seeds/striped-top.png"))
    with tempfile.TemporaryDirectory(dir=directory) as output:
        start = time.perf_counter()
        events = _run_probe(
            checkout, "styleflow", seed, "blue wide-leg jeans", "-o", f"{output}/a.png"
        )
        return time.perf_counter() - start - _sum_model_seconds(events)


def _time_training_step(checkout: Path, table: Path) -> float:
    """The second step of the `mini` recipe, during which the third step's batch is prefetched."""
    flags = ["--steps", 3, "--batch-size", _BATCH_SIZE, "--validate-every", 0, "--preview-every", 0]
    with tempfile.TemporaryDirectory(dir=table.parent) as output:
        events = _run_probe(
            checkout, "trainer", table, "-o", output, "--cache", f"{output}/c", *flags
        )
    first, second, _ = (index for index, (name, _) in enumerate(events) if name == "step")
    return events[second][1] - events[first][1] - _sum_model_seconds(events[first:second])


def _run_probe(checkout: Path, *arguments: object) -> Events:
    argv = [sys.executable, str(_PROBE_PATH), *map(str, arguments)]
    output = subprocess.run(argv, cwd=checkout, check=True, stdout=subprocess.PIPE).stdout
    return list(json.loads(output.splitlines()[-1]))


def _sum_model_seconds(events: Events) -> float:
    signs = {"enter": -1, "exit": 1, "step": 0}
    return sum(signs[name] * seconds for name, seconds in events)

"""The trainer's loading, validation and batching of tables of increasing length."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..config import SpeedConfig
from ..inputs import write_random_table
from ..subprocesses import run_module
from ..timing import Timing, time_interleaved

_ROW_COUNTS = (1_250, 125_000, 1_250_000)
_IMAGE_COUNT = 1_200


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    for row_count in _ROW_COUNTS:
        table = write_random_table(temp_directory / f"{row_count}.csv", row_count, _IMAGE_COUNT)
        dry_run = partial(run_module, "trainer", table, "-o", temp_directory / "run", "--dry-run")
        case = f"a table of {row_count:,} rows"
        yield from time_interleaved(case, {"trainer --dry-run": dry_run}, rounds=1, warmup=())

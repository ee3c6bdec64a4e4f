"""Each command from process start to exit, on Mini, with a small and a large input."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..config import SpeedConfig
from ..inputs import write_random_image, write_random_table
from ..subprocesses import run_module
from ..timing import Timing, time_interleaved

_SUBCOMMANDS = {  # "" is the default command
    "styleflow": ("", *"outfit explore recolour again finish match score board".split()),
    "trainer": ("", "distill", "enrich"),
    "evaluation": ("", "compare", "study", "speed"),
}


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    names = [f"{module} {name}".strip() for module in _SUBCOMMANDS for name in _SUBCOMMANDS[module]]
    help_commands = {name: partial(run_module, *name.split(), "--help") for name in names}
    yield from time_interleaved("--help", help_commands, config.rounds)
    environment = os.environ | {"STYLEFLOW_CACHE": str(temp_directory / "cache")}
    for case, module, arguments in _create_cases(temp_directory):
        command = partial(run_module, module, *arguments, environment=environment)
        # A second call would reuse the first call's cache and output.
        yield from time_interleaved(case, {module: command}, rounds=1, warmup=())


def _create_cases(directory: Path) -> Iterator[tuple[str, str, list[object]]]:
    """Write each case's input files, and yield its name, module and arguments."""
    seed = write_random_image(directory / "seed.jpg", (900, 1200))
    large_seed = write_random_image(directory / "large.jpg", (6144, 8160))
    for megapixels, path in ((1, seed), (50, large_seed)):
        case = f"one image from a {megapixels} MP seed"
        yield case, "styleflow", [path, "jeans", "-o", directory / "output.png"]
    instructions = [f"{colour} jeans" for colour in ("blue", "black", "white", "grey")]
    flags = ["-i", *instructions, "-n", 16, "-o", directory / "grid"]
    yield "a grid of 64 images", "styleflow", ["explore", seed, *flags]
    for count in (4, 40):
        catalog = directory / f"catalog-{count}"
        table = write_random_table(catalog / "pairs.csv", count, count, (900, 1200), split="train")
        yield f"indexing {count} products", "styleflow", ["match", seed, "--catalog", catalog]
        flags = ["-o", catalog / "run", "--steps", 1, "--batch-size", 1]
        yield f"caching {count} pairs", "trainer", [table, *flags]
    for count in (2, 20):
        table = directory / f"test-{count}" / "pairs.csv"
        write_random_table(table, count, count, split="test")
        flags = ["-o", table.parent / "out", "--metrics", "catalog", "--levels", "high", "--extras"]
        yield f"generating, scoring and reporting {count} pairs", "evaluation", [table, *flags]
    for count in (100, 100_000):
        table = directory / f"enrich-{count}" / "pairs.csv"
        write_random_table(table, row_count=count, image_count=min(count, 1_000))
        flags = ["-o", table.parent / "out", "--no-vlm"]
        yield f"enriching {count:,} rows without a VLM", "trainer", ["enrich", table, *flags]

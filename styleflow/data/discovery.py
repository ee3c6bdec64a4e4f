"""Find the tables that a path stands for, and the split that a table's name states."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import StyleFlowError
from .pair import SPLITS

SPLIT_FILENAME = "split.jsonl"  # the table of pairs that a training run saves
SPLIT_ALIASES = {name: name for name in SPLITS} | {"training": "train", "testing": "test"}
SPLIT_ALIASES |= dict.fromkeys(("val", "validation", "dev"), "valid")

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl")


def find_tables(paths: Sequence[str | os.PathLike[str]]) -> list[Path]:
    return [table_path for path in paths for table_path in _expand_path(Path(path))]


def parse_split_name(name: str) -> tuple[str, str]:
    """Return the split that is the first or last word of `name`, and the other words."""
    words = re.findall(r"[^\W_]+", name)
    for index in (-1, 0) if words else ():
        if split := SPLIT_ALIASES.get(words[index].lower()):
            del words[index]
            return split, "-".join(words)
    return "", name


def _expand_path(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise StyleFlowError(f"{path}: no such file or directory. Check the path.")
    benchmark_directories = [path / "files"] if (path / "files").is_dir() else path.glob("*/files")
    table_paths = [
        table_path
        for directory in sorted(benchmark_directories)
        for table_path in _find_by_stem(directory, SPLITS)
    ]
    if not table_paths and (path / SPLIT_FILENAME).is_file():
        return [path / SPLIT_FILENAME]
    table_paths = (
        table_paths or _find_by_stem(path, ["pairs"]) or _find_by_stem(path, SPLIT_ALIASES)
    )
    if not table_paths:
        raise StyleFlowError(
            f"{path} has neither files/train.csv nor pairs.csv. "
            "Pass a directory in the benchmark layout, or a table of pairs."
        )
    return table_paths


def _find_by_stem(directory: Path, stems: Iterable[str]) -> list[Path]:
    """Return at most one table per stem, since the others are copies in another format."""
    table_paths = []
    for stem in stems:
        candidates = (directory / f"{stem}{suffix}" for suffix in _SUFFIXES)
        table_paths += list(filter(Path.is_file, candidates))[:1]
    return table_paths

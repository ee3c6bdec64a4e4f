"""The arguments of `python -m evaluation study`. Class names are the subcommand names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional, arg

from styleflow.cli.common import NO_PREFIX, OutputPath, Overwrite
from styleflow.data.selection import DataSelection


@dataclass
class Instructions:
    """Serve the study in which participants rate instructions against garment images."""

    data: Positional[tuple[Path, ...]]
    """Tables of pairs, or directories in the benchmark layout."""
    output: OutputPath
    """SQLite file for the ratings. An existing study is appended to."""
    overwrite: Overwrite = False
    split: Literal["train", "valid", "test"] = "test"
    """The dataset split to show."""
    selection: Annotated[DataSelection, NO_PREFIX] = DataSelection()
    host: str = "127.0.0.1"
    """The address to listen on. The default accepts only local connections."""
    port: int = 8000
    """The port to listen on."""


@dataclass
class Generation(Instructions):
    """Serve the study in which participants rate generated and ground-truth garments."""

    methods: tuple[Path, ...] = ()
    """One directory of generated images per method. The directory's name labels the method."""


@dataclass
class Summary:
    """Print a study's summary statistics."""

    ratings: Positional[Path]
    """The study's SQLite file."""
    csv: Annotated[Path | None, arg(aliases=["-o"])] = None
    """Also export every rating to this CSV file."""
    overwrite: Overwrite = False

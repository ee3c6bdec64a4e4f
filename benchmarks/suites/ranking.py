"""Catalogue ranking at the size of the paper's largest dataset."""

from collections.abc import Iterator
from pathlib import Path

import torch

from styleflow.catalog.search import compute_ranks

from ..config import SpeedConfig
from ..timing import Timing, time_interleaved

_IMAGE_COUNT = 90_000


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    queries, products = torch.randn(2, _IMAGE_COUNT, 768)  # SigLIP's embedding width
    functions = {"StyleFlow": lambda: compute_ranks(queries, products, torch.arange(_IMAGE_COUNT))}
    case = f"ranking {_IMAGE_COUNT:,} against {_IMAGE_COUNT:,}"
    yield from time_interleaved(case, functions, rounds=1, warmup=())

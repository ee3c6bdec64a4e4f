"""Deterministic subsampling."""

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


def subsample_evenly(items: Sequence[Item], max_count: int) -> list[Item]:
    """Return at most `max_count` items at a constant stride, starting with the first."""
    return list(items[:: max(1, len(items) // max_count)][:max_count])

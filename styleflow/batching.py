"""Batch size broadcasting and progress reporting."""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

from .errors import StyleFlowError

MAX_IMAGES_PER_CALL = 4096
_MAX_BATCH_SIZE, _MAX_BATCH_TOKENS = 8, 4096
Item = TypeVar("Item")
ProgressCallback = Callable[[int, int], object]  # (completed, total)


def broadcast_batch_size(**batch_sizes: int) -> int:
    """Return the common batch size of the named inputs, each of which must have that size or 1."""
    if empty_names := [name for name, size in batch_sizes.items() if size < 1]:
        raise StyleFlowError(f"{empty_names[0]} is empty or missing. Pass at least one.")
    batch_size = max(batch_sizes.values())
    if any(size not in (1, batch_size) for size in batch_sizes.values()):
        sizes = ", ".join(f"{name} has {size}" for name, size in batch_sizes.items() if size > 1)
        raise StyleFlowError(f"The batch sizes do not match: {sizes}. Pass equal sizes, or 1.")
    if batch_size > MAX_IMAGES_PER_CALL:
        raise StyleFlowError(
            f"A batch of {batch_size:,} images exceeds the limit of {MAX_IMAGES_PER_CALL:,}. "
            "Split it into several calls."
        )
    return batch_size


def zip_broadcast(**batches: Sequence) -> list[tuple]:
    """Like `zip`, but repeat the item of a batch of 1. An error names the batches."""
    batch_size = broadcast_batch_size(**{name: len(batch) for name, batch in batches.items()})
    return list(
        itertools.islice(zip(*map(itertools.cycle, batches.values()), strict=False), batch_size)
    )


def split_batches(
    items: Sequence[Item], token_count: int, batch_size: int | None = None
) -> list[Sequence[Item]]:
    """The default `batch_size` suits images of `token_count` tokens."""
    batch_size = batch_size or max(1, min(_MAX_BATCH_SIZE, _MAX_BATCH_TOKENS // token_count))
    return [items[start : start + batch_size] for start in range(0, len(items), batch_size)]

"""A key-to-tensor cache on disk: a directory of memory-mapped safetensors shards.

Shards are immutable and written atomically, so several processes can fill one cache, and a
process that is killed loses only its unflushed entries.
"""

import contextlib
import functools
import uuid
from pathlib import Path

import safetensors.torch
from torch import Tensor

from ..errors import StyleFlowError
from .files import warn_unwritable_cache, write_bytes

_MAX_SHARD_ENTRIES = 256
_MAX_SHARD_BYTES = 2**28


class TensorCache:
    """With `memory_fallback`, entries that cannot be written stay in memory instead of raising."""

    def __init__(self, directory: Path, memory_fallback: bool = False) -> None:
        self.directory, self._memory_fallback = directory, memory_fallback
        self._is_writable = True
        self._shard_by_key: dict[str, Path] = {}
        self._pending: dict[str, Tensor] = {}
        self._open_shard = functools.lru_cache(1024)(lambda path: safetensors.safe_open(path, "pt"))
        self.refresh()

    def __contains__(self, key: str) -> bool:
        return key in self._shard_by_key or key in self._pending

    def __getitem__(self, key: str) -> Tensor:
        if key in self._pending:
            return self._pending[key]
        return self._open_shard(self._shard_by_key[key]).get_tensor(key)

    def add(self, tensors: dict[str, Tensor]) -> None:
        """All the tensors of one call are written to the same shard."""
        self._pending |= {key: tensor.cpu().contiguous().clone() for key, tensor in tensors.items()}
        if not self._is_writable:
            return
        pending_bytes = sum(tensor.nbytes for tensor in self._pending.values())
        if len(self._pending) >= _MAX_SHARD_ENTRIES or pending_bytes >= _MAX_SHARD_BYTES:
            self.flush()

    def flush(self) -> None:
        if not (self._pending and self._is_writable):
            return
        shard_path = self.directory / f"{uuid.uuid4().hex}.safetensors"
        try:
            write_bytes(shard_path, safetensors.torch.save(self._pending))
        except StyleFlowError as error:
            if not self._memory_fallback:
                raise
            warn_unwritable_cache(error)
            self._is_writable = False
            return
        self._shard_by_key |= dict.fromkeys(self._pending, shard_path)
        self._pending = {}

    def refresh(self) -> None:
        """Index the shards that other processes have written. A corrupt shard is a cache miss."""
        new_paths = set(self.directory.glob("*.safetensors")) - set(self._shard_by_key.values())
        for shard_path in sorted(new_paths):
            with contextlib.suppress(safetensors.SafetensorError, OSError):
                self._shard_by_key |= dict.fromkeys(self._open_shard(shard_path).keys(), shard_path)

"""A persistent, incrementally updated index of image files' features."""

import contextlib
import json
import os
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import safetensors.torch
import torch
from PIL import Image
from torch import Tensor

from ..batching import ProgressCallback
from ..config.sizes import EMBEDDING_LOAD_SIDE
from ..errors import StyleFlowError
from ..images import fingerprint
from ..images.io import load_image
from ..models.siglip import SIGLIP_MODEL_ID
from ..scoring.compatibility import GarmentScorer
from ..storage.files import get_cache_directory, warn_unwritable_cache, write_bytes
from ..storage.hashing import hash_file, hash_values

_FORMAT_VERSION = 1
_BATCH_SIZE = 16
_SAVE_INTERVAL_SECONDS = 120
_MAX_DUPLICATE_CANDIDATES = 8

FileStat = tuple[int, int]  # (st_size, st_mtime_ns)
FileEntries = dict[str, tuple[FileStat, str]]  # name -> (stat, digest)
IndexRows = dict[str, tuple[Tensor, Tensor]]  # digest -> (features, fingerprint)


class ImageIndex:
    """The index of the directory `source`, or the one that the tables beside `source` share.

    A name is a path, absolute or relative to the directory.
    """

    def __init__(self, source: Path, cache_directory: str | os.PathLike[str] | None = None) -> None:
        self._is_shared = source.is_file()
        self._directory = source.parent if self._is_shared else source
        key_parts = str(self._directory.resolve()), SIGLIP_MODEL_ID, _FORMAT_VERSION
        key = hash_values(*key_parts) + "-tables" * self._is_shared
        cache_directory = cache_directory or get_cache_directory()
        self.path = Path(cache_directory, "catalogues", f"{key}.safetensors")
        self.files: FileEntries = {}  # in the row order of the tensors
        self.errors: dict[str, str] = {}  # for each name that the last `update` skipped
        self.features = self._fingerprints = torch.zeros(0, 0)
        with contextlib.suppress(OSError, safetensors.SafetensorError):
            # Not memory-mapped, because Windows cannot replace a mapped file.
            tensors = safetensors.torch.load(self.path.read_bytes())
            if "features" in tensors:  # an earlier release embedded images with their backdrops
                files = json.loads(tensors["files"].numpy().tobytes())
                self.files = {name: (tuple(stat), digest) for name, (stat, digest) in files.items()}
                self.features, self._fingerprints = tensors["features"], tensors["sketches"]

    def update(
        self, names: Iterable[str], scorer: GarmentScorer, on_progress: ProgressCallback
    ) -> int:
        """Embed the new and modified files of `names`. Return the number of images embedded."""
        prefix = "" if self._is_shared else f"{self._directory}{os.sep}"
        stats = {name: stat_file(prefix + name) for name in names}
        files = {
            name: entry
            for name, entry in self.files.items()
            if stats.get(name, entry[0] if self._is_shared else None) == entry[0]
        }
        pending = [name for name in stats if name not in files]
        self.errors = {}
        if not pending and len(files) == len(self.files):
            return 0
        digests = (digest for _, digest in self.files.values())
        rows = dict(zip(digests, zip(self.features, self._fingerprints, strict=True), strict=True))
        initial_count, last_save_time = len(rows), time.monotonic()

        def load_if_new(name: str) -> tuple[str, Image.Image | None]:
            try:
                digest = hash_file(path := self._directory / name)
                image = None if digest in rows else load_image(path, EMBEDDING_LOAD_SIDE)
                return digest, image
            except (StyleFlowError, OSError) as error:
                is_missing = isinstance(error, FileNotFoundError)
                self.errors[name] = f"{path}: no such file." if is_missing else str(error)
                return "", None

        try:
            with ThreadPoolExecutor() as pool:
                for start in range(0, len(pending), _BATCH_SIZE):
                    batch = pending[start : start + _BATCH_SIZE]
                    loaded = list(pool.map(load_if_new, batch))
                    images = {digest: image for digest, image in loaded if image}
                    computed: Iterable = scorer.get_features([*images.values()]) if images else []
                    for (digest, image), features in zip(images.items(), computed, strict=True):
                        rows[digest] = features, _compute_fingerprint(image)
                    for name, (digest, _) in zip(batch, loaded, strict=True):
                        if digest and (stat := stats[name]):
                            files[name] = stat, digest
                    on_progress(start + len(batch), len(pending))
                    if time.monotonic() - last_save_time > _SAVE_INTERVAL_SECONDS:
                        self._save_file(files, rows)
                        last_save_time = time.monotonic()
        finally:  # a cancelled update keeps the embeddings that it has computed
            if files != self.files:
                self._save_file(files, rows)
        return len(rows) - initial_count

    def get_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.files)}

    def is_unchanged(self, name: str) -> bool:
        return stat_file(self._directory / name) == self.files[name][0]

    def find_duplicates(self, image: Image.Image) -> set[str]:
        """Return the names of the files that are `image`, even if resized or mirrored."""
        duplicates, names, indexed = set(), list(self.files), self._fingerprints
        for variant in (image, image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)):
            query = _compute_fingerprint(variant)
            distances = (indexed.maximum(query) - indexed.minimum(query)).amax(dim=1)  # uint8 L-inf
            nearest = distances.topk(min(_MAX_DUPLICATE_CANDIDATES, len(names)), largest=False)
            rows = nearest.indices[nearest.values <= fingerprint.FINGERPRINT_TOLERANCE].tolist()
            for name in filter(self.is_unchanged, (names[row] for row in rows)):
                if fingerprint.is_near_duplicate(variant, load_image(self._directory / name, 256)):
                    duplicates.add(name)
        return duplicates

    def _save_file(self, files: FileEntries, rows: IndexRows) -> None:
        self.files = dict(files)
        columns = zip(*(rows[digest] for _, digest in files.values()), strict=True)
        stacked = list(map(torch.stack, columns)) or [torch.zeros(0), torch.zeros(0)]
        self.features, self._fingerprints = stacked
        files_json = torch.frombuffer(bytearray(json.dumps(files).encode()), dtype=torch.uint8)
        stored = {"features": self.features, "sketches": self._fingerprints, "files": files_json}
        try:
            write_bytes(self.path, safetensors.torch.save(stored))
        except StyleFlowError as error:
            warn_unwritable_cache(error)


def stat_file(path: str | Path) -> FileStat | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_size, stat.st_mtime_ns


def _compute_fingerprint(image: Image.Image) -> Tensor:
    return torch.from_numpy(fingerprint.compute_fingerprint(fingerprint.create_thumbnail(image)))

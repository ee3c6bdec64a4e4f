"""A persistent, incrementally updated embedding index of a directory of product images."""

import functools
import json
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from PIL import Image
from torch import Tensor

from ..batching import ProgressCallback
from ..config.sizes import EMBEDDING_LOAD_SIDE
from ..errors import StyleFlowError
from ..images import fingerprint
from ..images.io import ImageInput, list_product_files, load_image
from ..models.siglip import SIGLIP_MODEL_ID, SiglipEncoder
from ..scoring.compatibility import SLOTS, get_packaged_head
from ..storage.files import get_cache_directory, warn_unwritable_cache, write_bytes
from ..storage.hashing import hash_file, hash_values
from ..text.slots import Slot
from .search import find_nearest

MAX_PRODUCTS, MAX_PAIRED_PRODUCTS = 1_000_000, 5_000
_FORMAT_VERSION = 1
_BATCH_SIZE = 16
_SAVE_INTERVAL_SECONDS = 120
_MAX_DUPLICATE_CANDIDATES = _MAX_SLOT_CANDIDATES = 8

FileStat = tuple[int, int]  # (st_size, st_mtime_ns)
FileEntries = dict[str, tuple[FileStat, str]]  # relative path -> (stat, digest)
Features = dict[str, tuple[Tensor, Tensor]]  # digest -> (embedding, fingerprint)


@dataclass(frozen=True)
class Match:
    name: str  # the path relative to the catalogue's directory
    path: Path
    score: float  # a cosine; from `match`, 1 for a near-duplicate, even if mirrored


class Catalog:
    """The index of the directory `folder`. Only new or modified images are embedded."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        device: str | torch.device = "cpu",
        cache_directory: str | os.PathLike[str] | None = None,
    ) -> None:
        self.directory, self.device = Path(folder), torch.device(device)
        cache_directory = cache_directory or get_cache_directory()
        key = hash_values(str(self.directory.resolve()), SIGLIP_MODEL_ID, _FORMAT_VERSION)
        self.index_path = Path(cache_directory, "catalogues", f"{key}.safetensors")
        self.errors: list[str] = []  # one message for each file that the last `refresh` skipped
        self._names: list[str] = []  # the keys of `_files`, in the row order of both tensors
        self._files: FileEntries = {}
        self._embeddings = torch.zeros(0, 0)
        self._fingerprints = torch.zeros(0, 0, dtype=torch.uint8)
        self._is_refreshed = False  # a loaded index may predate changes to the directory
        self._load_index()

    @functools.cached_property
    def encoder(self) -> SiglipEncoder:
        return SiglipEncoder.get_shared(self.device)

    def __len__(self) -> int:
        return len(self._names)

    def get_embeddings(self) -> dict[Path, Tensor]:
        paths = (self.directory / name for name in self._names)
        return dict(zip(paths, self._embeddings, strict=True))

    def refresh(
        self, on_progress: ProgressCallback = lambda *_: None, *, is_paired: bool = False
    ) -> int:
        """Synchronize the index with the directory. Return the number of images embedded."""
        stats, other_names = stat_images(self.directory)
        if is_paired and len(stats) > MAX_PAIRED_PRODUCTS:
            raise StyleFlowError(
                f"{self.directory} has {len(stats):,} images, and at most "
                f"{MAX_PAIRED_PRODUCTS:,} can be paired. Pass one image to score against them."
            )
        self.errors = [f"{self.directory / name} is not an image." for name in other_names]
        files = {name: entry for name, entry in self._files.items() if entry[0] == stats.get(name)}
        changed_names = [name for name in stats if name not in files]
        self._is_refreshed = bool(files) and len(stats) == len(files) == len(self._files)
        if self._is_refreshed:
            return 0
        rows = zip(self._embeddings, self._fingerprints, strict=True)
        features = dict(zip((digest for _, digest in self._files.values()), rows, strict=True))
        initial_count, last_save_time = len(features), time.monotonic()
        try:
            with ThreadPoolExecutor() as pool:
                for start in range(0, len(changed_names), _BATCH_SIZE):
                    batch = changed_names[start : start + _BATCH_SIZE]
                    digests = self._embed_files(batch, features, pool)
                    files |= {name: (stats[name], digest) for name, digest in digests.items()}
                    on_progress(start + len(batch), len(changed_names))
                    if time.monotonic() - last_save_time > _SAVE_INTERVAL_SECONDS:
                        self._save_index(files, features)
                        last_save_time = time.monotonic()
        finally:  # a cancelled refresh keeps the embeddings that it has computed
            if files != self._files:
                self._save_index(files, features)
        if not files:
            raise StyleFlowError(f"{self.directory} has no readable image. {self.errors[-1]}")
        self._is_refreshed = True
        return len(features) - initial_count

    def match(self, photo: ImageInput, count: int = 5) -> list[Match]:
        """Return the `count` products nearest to the image `photo`, best first."""
        _check_count(count)
        image = load_image(photo, EMBEDDING_LOAD_SIDE)
        self._refresh_once()
        [embedding] = self.encoder.embed_images([image])
        return self._query_current_files(lambda: self.search(image, embedding, count))

    def match_in_slot(self, image: ImageInput, slot: Slot) -> Match | None:
        """Return the nearest product that is worn in `slot`, or None if no near one is."""
        head = get_packaged_head()
        for match in self.match(image, _MAX_SLOT_CANDIDATES):
            embedding = self._embeddings[self._names.index(match.name)]
            if SLOTS[head.compute_slot_logits(embedding).argmax()] == slot:
                return match
        return None

    def score(self, image: ImageInput, count: int = 5) -> list[Match]:
        """Return the `count` products that go best with `image` and can be worn with it."""
        _check_count(count)
        loaded = load_image(image, EMBEDDING_LOAD_SIDE)
        query = self.encoder.embed_images([loaded])
        self._refresh_once()

        def rank_products() -> list[Match]:
            own_rows = self._find_duplicate_rows(loaded)
            ranking = get_packaged_head().rank_pairs(query, self._embeddings, count + len(own_rows))
            return [self._create_match(i, s) for _, i, s in ranking if i not in own_rows][:count]

        return self._query_current_files(rank_products)

    def rank_pairs(self, count: int = 5) -> list[tuple[Match, Match]]:
        """Return the `count` pairs of the directory's own products that go together best."""
        _check_count(count)
        self.refresh(is_paired=True)
        ranking = get_packaged_head().rank_pairs(self._embeddings, None, count)
        return [(self._create_match(i, s), self._create_match(j, s)) for i, j, s in ranking]

    def list_compatible(self, image: ImageInput | None, count: int) -> Sequence[Sequence[Match]]:
        """Return `score`'s products, or `rank_pairs` if `image` is None. Raise if there is none."""
        rows = self.rank_pairs(count) if image is None else [[m] for m in self.score(image, count)]
        if not rows:
            raise StyleFlowError(
                f"No product in {self.directory} can be worn with "
                f"{'another' if image is None else 'this garment'}. Add other categories."
            )
        return rows

    def search(self, image: Image.Image, embedding: Tensor, count: int) -> list[Match]:
        top_scores, top_rows = find_nearest(embedding[None], self._embeddings, count)
        scores = dict(zip(top_rows[0].tolist(), top_scores[0].clamp(max=1).tolist(), strict=True))
        # Blur can move an embedding past similar products, so near-duplicates are found by pixels.
        for variant in (image, image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)):
            scores |= dict.fromkeys(self._find_duplicate_rows(variant), 1.0)
        rows = sorted(scores, key=lambda row: -scores[row])[:count]
        return [self._create_match(row, scores[row]) for row in rows]

    def _refresh_once(self) -> None:
        if not self._is_refreshed:
            self.refresh()

    def _query_current_files(self, query: Callable[[], list[Match]]) -> list[Match]:
        """Scan the directory again only if a result's file has changed."""
        matches = query()
        if all(self._is_unchanged(match.name) for match in matches):
            return matches
        self.refresh()
        return query()

    def _create_match(self, row: int, score: float) -> Match:
        return Match(self._names[row], self.directory / self._names[row], score)

    def _is_unchanged(self, name: str) -> bool:
        return _stat_file(str(self.directory / name)) == self._files[name][0]

    def _find_duplicate_rows(self, image: Image.Image) -> list[int]:
        query, indexed = _compute_fingerprint(image), self._fingerprints
        distances = (indexed.maximum(query) - indexed.minimum(query)).amax(dim=1)  # uint8 L-inf
        nearest = distances.topk(min(_MAX_DUPLICATE_CANDIDATES, len(distances)), largest=False)
        rows = nearest.indices[nearest.values <= fingerprint.FINGERPRINT_TOLERANCE].tolist()
        rows = [row for row in rows if self._is_unchanged(self._names[row])]
        candidates = {row: load_image(self.directory / self._names[row], 256) for row in rows}
        return [row for row in rows if fingerprint.is_near_duplicate(image, candidates[row])]

    def _embed_files(
        self, names: list[str], features: Features, pool: ThreadPoolExecutor
    ) -> dict[str, str]:
        """Add the missing entries to `features`. Return the digest of each readable file."""
        futures = [pool.submit(_load_if_new, self.directory / name, features) for name in names]
        digests, new_images = {}, {}
        for name, future in zip(names, futures, strict=True):
            try:
                digests[name], image = future.result()
            except (StyleFlowError, OSError) as error:
                self.errors.append(str(error))
                continue
            if image is not None:
                new_images[digests[name]] = image
        if new_images:
            embeddings = self.encoder.embed_images(list(new_images.values()))
            for (digest, image), embedding in zip(new_images.items(), embeddings, strict=True):
                features[digest] = embedding, _compute_fingerprint(image)
        return digests

    def _save_index(self, files: FileEntries, features: Features) -> None:
        self._files, self._names = dict(files), list(files)
        if not files:
            self._embeddings, self._fingerprints = self._embeddings[:0], self._fingerprints[:0]
            return
        rows = [features[digest] for _, digest in files.values()]
        self._embeddings, self._fingerprints = map(torch.stack, zip(*rows, strict=True))
        files_json = torch.frombuffer(bytearray(json.dumps(files).encode()), dtype=torch.uint8)
        tensors = {"vectors": self._embeddings, "sketches": self._fingerprints, "files": files_json}
        try:
            write_bytes(self.index_path, safetensors.torch.save(tensors))
        except StyleFlowError as error:
            warn_unwritable_cache(error)

    def _load_index(self) -> None:
        try:  # not memory-mapped, because Windows cannot replace a mapped file
            tensors = safetensors.torch.load(self.index_path.read_bytes())
        except (OSError, safetensors.SafetensorError):
            return
        files = json.loads(tensors["files"].numpy().tobytes())
        self._files = {name: (tuple(stat), digest) for name, (stat, digest) in files.items()}
        self._names = list(files)
        self._embeddings, self._fingerprints = tensors["vectors"], tensors["sketches"]


def stat_images(directory: Path) -> tuple[dict[str, FileStat], list[str]]:
    """Return the stat of each image under `directory`, and the names of all other files."""
    image_names, other_names = list_product_files(directory)
    if len(image_names) > MAX_PRODUCTS:
        raise StyleFlowError(
            f"{directory} has {len(image_names):,} images, which exceeds the limit of "
            f"{MAX_PRODUCTS:,}. Split it."
        )
    stats, prefix = {}, f"{directory}{os.sep}"
    for name in image_names:
        if stat := _stat_file(prefix + name):
            stats[name] = stat
        else:
            other_names.append(name)
    return stats, other_names


def _check_count(count: int) -> None:
    if count < 1:
        raise StyleFlowError(f"count must be >= 1, got {count}.")


def _stat_file(path: str) -> FileStat | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_size, stat.st_mtime_ns


def _load_if_new(path: Path, features: Features) -> tuple[str, Image.Image | None]:
    """Return the file's digest, and its image unless `features` already has that digest."""
    digest = hash_file(path)
    return digest, None if digest in features else load_image(path, EMBEDDING_LOAD_SIDE)


def _compute_fingerprint(image: Image.Image) -> Tensor:
    return torch.from_numpy(fingerprint.compute_fingerprint(fingerprint.create_thumbnail(image)))

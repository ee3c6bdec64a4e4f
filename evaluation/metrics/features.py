"""An on-disk feature cache, keyed by file content. Each image is decoded and encoded once."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from styleflow.images.io import load_image
from styleflow.images.preprocessing import composite_on_white
from styleflow.images.segmentation import compute_garment_colour
from styleflow.models.siglip import SIGLIP_MODEL_ID
from styleflow.scoring.normalization import normalize_garment
from styleflow.storage.files import get_cache_directory
from styleflow.storage.hashing import hash_file, hash_values
from styleflow.storage.tensor_cache import TensorCache

from .backbones import Backbones

_CACHE_VERSION, _BATCH_SIZE = 1, 16
DECODE_SIDE = 1024  # much larger images are downscaled during decoding


class _ImageTask(NamedTuple):
    path: str
    backbone_names: set[str]  # the embeddings to compute
    lpips_target: str | None  # the image to compute LPIPS against; a target names itself


class FeatureCache:
    def __init__(self, backbones: Backbones, cache_directory: Path | None = None) -> None:
        self.backbones = backbones
        weight_ids = backbones.weight_digests | {
            "colour": ""
        }  # the garment colour is a 3-d embedding
        if backbones.inception:
            weight_ids["inception"] += f" with {backbones.inception.resize_mode}"
        if backbones.alexnet:
            weight_ids["alexnet"] += f" at {backbones.alexnet.size}"
        if backbones.siglip and backbones.siglip.model_id == SIGLIP_MODEL_ID:
            # The compatibility score reads only this model's embeddings, of normalized images.
            weight_ids["garment"] = weight_ids["siglip"]
        directory = (cache_directory or get_cache_directory()) / "features"
        self._caches = {
            name: TensorCache(
                directory / hash_values(_CACHE_VERSION, name, weights_id), memory_fallback=True
            )
            for name, weights_id in weight_ids.items()
        }
        self._hash_file = functools.cache(hash_file)

    def hash_images(self, paths: Iterable[str]) -> str:
        """Return a digest of the files' contents that does not depend on their order."""
        return hash_values(sorted(map(self._hash_file, paths)))

    def get_embeddings(self, backbone_name: str, paths: Iterable[str]) -> Tensor:
        return torch.stack([self._caches[backbone_name][self._hash_file(path)] for path in paths])

    def get_lpips(self, outputs: Sequence[str], targets: Sequence[str]) -> Tensor:
        keys = map(self._get_lpips_key, outputs, targets, strict=True)
        return torch.stack([self._caches["alexnet"][key] for key in keys])

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        assert self.backbones.clip
        cache = self._caches["clip"]
        missing = [text for text in dict.fromkeys(texts) if hash_values(text) not in cache]
        for batch in batched(missing, _BATCH_SIZE, strict=False):
            embeddings = self.backbones.clip.embed_texts(batch)
            cache.add(dict(zip(map(hash_values, batch), embeddings, strict=True)))
        cache.flush()
        return torch.stack([cache[hash_values(text)] for text in texts])

    def compute_features(
        self,
        outputs_by_target: Mapping[str, Sequence[str]],
        extra_backbones: Mapping[str, list[str]],
    ) -> None:
        """Cache all features of targets and outputs, and the listed ones of each extra path."""
        names, tasks = self._caches.keys() - {"alexnet"}, []
        for target, outputs in outputs_by_target.items():
            unscored = {path for path in outputs if self._needs_lpips(path, target)}
            tasks.append(_ImageTask(target, names, target if unscored else None))
            tasks += [
                _ImageTask(path, names, target if path in unscored else None) for path in outputs
            ]
        for path, extra_names in extra_backbones.items():
            tasks.append(_ImageTask(path, names & set(extra_names), None))
        try:
            self._run_tasks(self._remove_redundant_work(tasks))
        finally:
            for cache in self._caches.values():
                cache.flush()

    def _remove_redundant_work(self, tasks: list[_ImageTask]) -> list[_ImageTask]:
        remaining, scheduled = [], set[tuple[str, str]]()
        for path, names, lpips_target in tasks:
            digest = self._hash_file(path)
            names = {name for name in names if digest not in self._caches[name]}
            names = {name for name in names if (name, digest) not in scheduled}
            scheduled.update((name, digest) for name in names)
            if names or lpips_target:
                remaining.append(_ImageTask(path, names, lpips_target))
        return remaining

    def _run_tasks(self, tasks: list[_ImageTask]) -> None:
        alexnet, target_features = self.backbones.alexnet, list[Tensor]()
        progress_bar = tqdm(desc="Scoring", total=len(tasks), disable=None)
        with ThreadPoolExecutor() as pool, progress_bar:
            for batch in batched(tasks, _BATCH_SIZE, strict=False):
                paths = {task.path for task in batch}
                images = dict(zip(paths, pool.map(_load_rgb_image, paths), strict=True))
                for name in {name for task in batch for name in task.backbone_names}:
                    selected = [task.path for task in batch if name in task.backbone_names]
                    embeddings = self._embed_images(name, [images[path] for path in selected])
                    digests = map(self._hash_file, selected)
                    self._caches[name].add(dict(zip(digests, embeddings, strict=True)))
                if alexnet and (pairs := [(path, target) for path, _, target in batch if target]):
                    batch_features = alexnet.extract_features([images[path] for path, _ in pairs])
                    for (path, target), features in zip(pairs, batch_features, strict=True):
                        if path == target:  # a target's task directly precedes its outputs' tasks
                            target_features = features
                        distance = alexnet.compute_distance(features, target_features)
                        self._caches["alexnet"].add({self._get_lpips_key(path, target): distance})
                progress_bar.update(len(batch))

    def _embed_images(self, backbone_name: str, images: list[Image.Image]) -> Tensor:
        if backbone_name == "colour":
            return torch.from_numpy(np.stack(list(map(compute_garment_colour, images)))).float()
        if backbone_name == "garment":
            backbone_name, images = "siglip", list(map(normalize_garment, images))
        return getattr(self.backbones, backbone_name).embed_images(images)

    def _needs_lpips(self, output: str, target: str) -> bool:
        key = self._get_lpips_key(output, target)
        return "alexnet" in self._caches and key not in self._caches["alexnet"]

    def _get_lpips_key(self, output: str, target: str) -> str:
        return f"{self._hash_file(output)}-{self._hash_file(target)}"


def _load_rgb_image(path: str) -> Image.Image:
    return composite_on_white(load_image(path, DECODE_SIDE))

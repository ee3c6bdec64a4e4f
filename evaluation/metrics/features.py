"""An on-disk feature cache, keyed by file content. Each image is encoded once."""

import functools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from styleflow.images.io import load_image
from styleflow.images.preprocessing import composite_on_white
from styleflow.images.segmentation import compute_garment_colour
from styleflow.models.siglip import SIGLIP_MODEL_ID
from styleflow.scoring.features import compute_features
from styleflow.storage.files import get_cache_directory
from styleflow.storage.hashing import hash_file, hash_values
from styleflow.storage.tensor_cache import TensorCache

from .backbones import Backbones

_CACHE_VERSION, _BATCH_SIZE = 1, 16
DECODE_SIDE = 1024  # much larger images are downscaled during decoding


class FeatureCache:
    def __init__(self, backbones: Backbones, cache_directory: Path | None = None) -> None:
        self.backbones = backbones
        weight_ids = backbones.weight_digests | {"colour": ""}  # a colour is a 3-d embedding
        if backbones.inception:
            weight_ids["inception"] += f" with {backbones.inception.resize_mode}"
        if backbones.alexnet:
            weight_ids["alexnet"] += f" at {backbones.alexnet.size}"
        if backbones.siglip and backbones.siglip.model_id == SIGLIP_MODEL_ID:
            # The compatibility score reads only this model's embeddings, of normalized images.
            weight_ids["garment"] = f"{weight_ids['siglip']} with colour"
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

    def get_embeddings(self, backbone_name: str, paths: Sequence[str]) -> Tensor:
        embed = functools.partial(self._embed_images, backbone_name)
        return self._get_or_compute(backbone_name, map(self._hash_file, paths), paths, embed)

    def get_lpips(self, outputs: Sequence[str], targets: Sequence[str]) -> Tensor:
        def compute_distances(pairs: list[tuple[str, str]]) -> Tensor:
            assert self.backbones.alexnet
            batches = map(_load_rgb_images, zip(*pairs, strict=True))
            return self.backbones.alexnet.compute_distances(*batches)

        pairs = list(zip(outputs, targets, strict=True))
        keys = ("-".join(map(self._hash_file, pair)) for pair in pairs)
        return self._get_or_compute("alexnet", keys, pairs, compute_distances)

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        assert self.backbones.clip
        keys = map(hash_values, texts)
        return self._get_or_compute("clip", keys, texts, self.backbones.clip.embed_texts)

    def _get_or_compute[Input](
        self,
        name: str,
        keys: Iterable[str],
        inputs: Sequence[Input],
        compute: Callable[[list[Input]], Tensor],
    ) -> Tensor:
        cache, keys = self._caches[name], list(keys)
        misses = {key: item for key, item in zip(keys, inputs, strict=True) if key not in cache}
        batches = list(batched(misses, _BATCH_SIZE, strict=False))
        try:
            for batch in tqdm(batches, f"Scoring ({name})", disable=None, delay=1, leave=False):
                cache.add(dict(zip(batch, compute([misses[key] for key in batch]), strict=True)))
        finally:
            cache.flush()
        return torch.stack([cache[key] for key in keys])

    def _embed_images(self, backbone_name: str, paths: list[str]) -> Tensor:
        images = _load_rgb_images(paths)
        if backbone_name == "colour":
            return torch.from_numpy(np.stack(list(map(compute_garment_colour, images)))).float()
        if backbone_name == "garment":
            assert self.backbones.siglip
            return compute_features(images, self.backbones.siglip)
        return getattr(self.backbones, backbone_name).embed_images(images)


def _load_rgb_images(paths: Iterable[str]) -> list[Image.Image]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda path: composite_on_white(load_image(path, DECODE_SIDE)), paths))

"""The disk cache of a run's latents and text embeddings, keyed by content and settings."""

import functools
import gc
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from PIL import Image, ImageOps
from torch import Tensor
from tqdm import tqdm

from styleflow.config.sizes import Size
from styleflow.errors import StyleFlowError
from styleflow.images.preprocessing import load_garment_image, prepare_seed, resize_and_pad
from styleflow.models.base import TextEncoder
from styleflow.models.text_embeddings import TextEmbeddings
from styleflow.runtime.devices import dispatch_modules
from styleflow.storage.files import check_disk_space, format_byte_count, get_cache_directory
from styleflow.storage.hashing import hash_values
from styleflow.storage.outputs import check_output_directory
from styleflow.storage.tensor_cache import TensorCache
from styleflow.text.instructions import format_prompt

from ..plan import TrainingPlan
from .augment import augment_seed

STATISTICS_SAMPLE_COUNT = 512
_CACHE_VERSION = 1  # increment when the same image or instruction would encode differently
_BATCH_SIZE = 8
_MAX_CACHED_KEYS = 2**17

TextStatistics = dict[str, tuple[Tensor, Tensor]]  # "tokens" or "pooled" -> per-channel (std, mean)


class ImageVariant(NamedTuple):
    """An image file and its preprocessing. The order of the fields is part of the cache key."""

    path: str
    size: Size
    is_seed: bool = False
    augmentation_index: int | None = None
    mirrored: bool = False


class EncodingCache:
    def __init__(self, plan: TrainingPlan, directory: Path) -> None:
        self.plan, self.dtype, self.directory = plan, plan.base_dtype, directory
        config = plan.config
        encoder_ids = [_identify_encoder(source) for source in plan.family.encoder_sources]
        encoder_key = _CACHE_VERSION, encoder_ids, str(self.dtype)
        latent_key = hash_values(encoder_key, config.backdrop, plan.uses_mixed_precision)
        text_key = hash_values(encoder_key, (config.text_length, config.lowercase, config.folding))
        self.latents = TensorCache(self.directory / "latents" / latent_key)
        self.texts = TensorCache(self.directory / "texts" / text_key)
        self._text_encoder: TextEncoder | None = None  # stays loaded if cache_text is off
        # Hashing, and parsing an instruction, take longer than reading the tensors.
        self.get_key = functools.lru_cache(_MAX_CACHED_KEYS)(self._compute_key)
        self._get_text_keys = functools.lru_cache(_MAX_CACHED_KEYS)(self._compute_text_keys)
        self._missing = self._find_missing_encodings()

    def get_seed_variant(self, path: str, size: Size, view_index: int | None) -> ImageVariant:
        """`size` is the target's. A `view_index` of None is never augmented."""
        probability, size = self.plan.recipe.seed_augmentation, self.plan.config.get_seed_size(size)
        # An opaque seed is preprocessed as a target is, so an image in both roles is encoded once.
        variant = ImageVariant(path, size, is_seed=self.plan.dataset.images[path].has_alpha)
        if view_index is None or not probability:
            return variant
        is_augmented = self._create_rng(path, view_index).random() < probability
        return variant._replace(augmentation_index=view_index) if is_augmented else variant

    def _compute_key(self, variant: ImageVariant) -> str:
        return hash_values(self.plan.dataset.get_digest(variant.path), *variant[1:])

    def load_latents(self, variants: Sequence[ImageVariant]) -> Tensor:
        return torch.stack([self.latents[self.get_key(variant)] for variant in variants]).float()

    def load_texts(self, instructions: Sequence[str]) -> list[TextEmbeddings]:
        if self._text_encoder:
            return self._text_encoder.encode(instructions, self.plan.config)
        return [
            TextEmbeddings(*(self.texts[key].float() for key in self._get_text_keys(instruction)))
            for instruction in instructions
        ]

    def load_image(self, variant: ImageVariant) -> Image.Image:
        image, backdrop = load_garment_image(variant.path), self.plan.config.backdrop
        if variant.augmentation_index is not None:
            rng = self._create_rng(variant.path, variant.augmentation_index)
            rng.random()  # skip the value that get_seed_variant used
            return augment_seed(image, variant.size, backdrop, rng)
        if variant.is_seed:
            return prepare_seed(image, variant.size, backdrop, name=variant.path)
        image = ImageOps.mirror(image) if variant.mirrored else image
        return resize_and_pad(image, variant.size, backdrop)

    @functools.cached_property
    def text_statistics(self) -> TextStatistics:
        pairs = self.plan.train_pairs
        instructions = [text for pair in pairs for text in pair.get_instructions().values()]
        # An odd stride, so that the subset does not select one of the four detail levels.
        subset = instructions[:: max(1, len(instructions) // STATISTICS_SAMPLE_COUNT) | 1]
        texts = [self.load_texts([instruction])[0] for instruction in ["", "", *subset]]
        tokens = torch.cat([text.tokens[text.log_counts == 0] for text in texts])
        pooled = torch.cat([text.pooled for text in texts])
        return {"tokens": torch.std_mean(tokens, dim=0), "pooled": torch.std_mean(pooled, dim=0)}

    def encode_missing(self, accelerator: Accelerator) -> None:
        """Encode the uncached images and instructions on all processes, then free the encoders."""
        variants, instructions, byte_count = self._missing
        accelerator.print(
            f"To encode: {len(variants):,} images and {len(instructions):,} instructions, "
            f"which take {format_byte_count(byte_count)} in {self.directory}"
        )
        accelerator.wait_for_everyone()
        if variants:
            self._encode_images(variants, accelerator)
        if instructions:
            self._encode_instructions(instructions, accelerator)
        accelerator.wait_for_everyone()
        self.latents.refresh()
        self.texts.refresh()
        if not self.plan.recipe.cache_text:
            self._text_encoder = self._load_text_encoder(accelerator.device)
        gc.collect()
        torch.cuda.empty_cache()

    def _compute_text_keys(self, instruction: str) -> list[str]:
        digest = hash_values(format_prompt(instruction, self.plan.config))
        return [f"{digest}.{name}" for name in ("tokens", "log_counts", "pooled")]

    def _find_missing_encodings(self) -> tuple[list[ImageVariant], list[str], int]:
        """Return the uncached images and instructions, and their bytes. Raise unless they fit."""
        plan, family = self.plan, self.plan.family
        variants = [v for key, v in self._index_variants().items() if key not in self.latents]
        texts = list(plan.token_counts) if plan.recipe.cache_text else []
        texts = [text for text in texts if self._get_text_keys(text)[0] not in self.texts]
        latent_values = sum(math.prod(family.spec.get_latent_shape(v.size)) for v in variants)
        text_vectors = sum(plan.get_folded_length(text) + 1 for text in texts)
        if byte_count := (latent_values + text_vectors * family.text_width) * self.dtype.itemsize:
            check_output_directory(self.directory)
            remedy = "Set --cache to a larger disk, or pass --no-cache-text."
            check_disk_space(self.directory, byte_count, remedy)
        return variants, texts, byte_count

    def _create_rng(self, path: str, view_index: int) -> np.random.Generator:
        return np.random.default_rng([int(self.plan.dataset.get_digest(path), 16), view_index])

    def _index_variants(self) -> dict[str, ImageVariant]:
        """Every variant that the run can sample, sorted by cache key."""
        plan, recipe, variants = self.plan, self.plan.recipe, set()
        for size in plan.config.sizes:
            for path in plan.list_paths("target", size) if plan.uses_targets else []:
                variants.add(ImageVariant(path, size))
                variants.add(ImageVariant(path, size, mirrored=recipe.mirror_targets))
            for path in plan.list_paths("seed", size) if plan.uses_seeds else []:
                for view_index in range(recipe.seed_views):
                    variants.add(self.get_seed_variant(path, size, view_index))
        for pair in plan.validation_pairs:
            if plan.uses_targets:
                variants.add(ImageVariant(pair.target, plan.get_size(pair)))
            if plan.uses_seeds:
                variants.add(self.get_seed_variant(pair.seed, plan.get_size(pair), None))
        return dict(sorted((self.get_key(variant), variant) for variant in variants))

    def _encode_images(self, variants: list[ImageVariant], accelerator: Accelerator) -> None:
        vae = self.plan.family.load_vae(accelerator.device, self.plan.uses_mixed_precision)
        with ThreadPoolExecutor() as pool:
            for width, height in sorted({variant.size for variant in variants}):
                bucket = [variant for variant in variants if variant.size == (width, height)]
                for batch in _shard_items(bucket, f"images at {width}x{height}", accelerator):
                    latents = vae.encode(list(pool.map(self.load_image, batch))).to(self.dtype)
                    self.latents.add(dict(zip(map(self.get_key, batch), latents, strict=True)))
        self.latents.flush()

    def _encode_instructions(self, instructions: list[str], accelerator: Accelerator) -> None:
        encoder = self._load_text_encoder(accelerator.device)
        for batch in _shard_items(instructions, "instructions", accelerator):
            texts = encoder.encode(batch, self.plan.config)
            for instruction, text in zip(batch, texts, strict=True):
                tensors = text.tokens.to(self.dtype), text.log_counts, text.pooled
                self.texts.add(dict(zip(self._get_text_keys(instruction), tensors, strict=True)))
        self.texts.flush()

    def _load_text_encoder(self, device: torch.device) -> TextEncoder:
        encoder = self.plan.family.load_text_encoder(self.dtype, device)
        dispatch_modules(encoder.modules, device)
        return encoder


def open_cache(plan: TrainingPlan, fallback_directory: Path) -> EncodingCache:
    """Use `fallback_directory` if the default cache directory is full or read-only."""
    try:
        return EncodingCache(plan, Path(plan.recipe.cache or get_cache_directory()))
    except StyleFlowError:
        if plan.recipe.cache:
            raise
        return EncodingCache(plan, fallback_directory)


def _shard_items[T](items: list[T], label: str, accelerator: Accelerator) -> Iterator[list[T]]:
    """Yield this process's batches. Machines may not share a disk, so each encodes every item."""
    local_world_size = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    starts = range(0, len(items), _BATCH_SIZE)[accelerator.local_process_index :: local_world_size]
    disable = None if accelerator.is_main_process else True
    for start in tqdm(starts, f"Encoding {label}", unit_scale=_BATCH_SIZE, disable=disable):
        yield items[start : start + _BATCH_SIZE]


def _identify_encoder(source: str) -> object:
    """A hub id identifies its weights. A directory's can be replaced, so include file stats."""
    if not Path(source).is_dir():
        return source
    paths = sorted(path for path in Path(source).rglob("*") if "transformer" not in path.parts[-2:])
    stats = (path.stat() for path in paths if path.is_file())
    return str(Path(source).resolve()), [(stat.st_size, stat.st_mtime_ns) for stat in stats]

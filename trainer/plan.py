"""Resolve everything about a run that does not need the base's weights."""

import functools
import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch

from styleflow.adapter.weights import Adapter
from styleflow.config.adapter import AdapterConfig
from styleflow.config.sizes import Size
from styleflow.data.dataset import PairDataset
from styleflow.data.pair import Pair
from styleflow.data.subsampling import subsample_evenly
from styleflow.data.training_targets import TrainingTargets, load_training_targets
from styleflow.errors import StyleFlowError
from styleflow.models.base import ModelFamily
from styleflow.models.flux1.folding import get_folded_length
from styleflow.models.registry import create_untrained_model, resolve_model
from styleflow.runtime.devices import has_fast_bf16, has_gpu, select_device, select_dtype

from .header import build_config
from .recipe import Recipe
from .validation import check_recipe

_MAX_CPU_BATCH_TOKENS = 2000  # a larger micro-batch is no faster on a CPU, and allocates slowly
_MAX_VALIDATION_PAIRS = 64
# Represents the packaged model of any release in a fingerprint. It is release 0.1.0's digest.
_PACKAGED_MODEL_DIGEST = "cef87ea32ee33bd1ac5a73ccde260d93"


@dataclass
class TrainingPlan:
    recipe: Recipe
    dataset: PairDataset
    family: ModelFamily
    initial_adapter: Adapter | None
    config: AdapterConfig  # the header of the exported adapter
    train_pairs: list[Pair]
    validation_pairs: list[Pair]
    token_counts: dict[str, int]  # for every instruction that the run can sample

    @property
    def micro_batch_size(self) -> int:
        size = min(self.recipe.micro_batch, self.recipe.batch_size)
        token_count = self.family.spec.count_image_tokens(self.config.default_size)
        return size if has_gpu() else min(size, max(1, _MAX_CPU_BATCH_TOKENS // token_count))

    @property
    def uses_mixed_precision(self) -> bool:
        return self.recipe.precision == "mixed" and has_fast_bf16(select_device())

    @functools.cached_property
    def base_dtype(self) -> torch.dtype:
        if not self.trains_adapter:
            return torch.float32  # trainable weights are always fp32
        if self.recipe.precision == "auto":
            return select_dtype(select_device(), self.family.count_parameters())
        return torch.bfloat16 if self.recipe.precision == "bf16" else torch.float32

    @property
    def uses_bf16(self) -> bool:
        return self.base_dtype == torch.bfloat16 or self.uses_mixed_precision

    @property
    def trains_adapter(self) -> bool:
        """False when the base's own weights are trained."""
        return self.recipe.train == "adapter"

    @property
    def uses_seeds(self) -> bool:
        return self.recipe.train != "base"

    @property
    def uses_targets(self) -> bool:
        """False in a distillation, whose teacher generates what the student imitates."""
        return not self.recipe.distill_calls

    @functools.cached_property
    def training_targets(self) -> TrainingTargets:
        """The targets of this run, and those recorded for the adapter or base it starts from."""
        paths = {pair.target for pair in self.train_pairs}
        targets = TrainingTargets.from_images(self.dataset.images[path] for path in paths)
        initial = self.initial_adapter
        if initial is None or self.recipe.model == "new":
            return targets
        return targets.merge(load_training_targets(Path(initial.name)) or TrainingTargets())

    def get_size(self, pair: Pair) -> Size:
        return self.dataset.select_size(pair, self.recipe.bucket_sizes, self.recipe.benchmark_sizes)

    def get_folded_length(self, instruction: str) -> int:
        token_count = self.token_counts[instruction]
        return get_folded_length(token_count, self.config.text_length, self.config.folding)

    def list_paths(self, role: Literal["seed", "target"], size: Size) -> list[str]:
        """The distinct seed or target paths of the training pairs of `size`, in order."""
        paths = (getattr(pair, role) for pair in self.train_pairs if self.get_size(pair) == size)
        return list(dict.fromkeys(paths))

    def compute_fingerprint(self) -> str:
        """Hash the initial adapter and the training pairs' content and order, but no paths."""
        digest = self.initial_adapter.digest if self.initial_adapter else ""
        digest = _PACKAGED_MODEL_DIGEST if _uses_packaged_model(self.recipe) else digest
        hasher = hashlib.sha256(digest.encode())
        for pair in self.train_pairs:
            images = self.dataset.get_digest(pair.seed), self.dataset.get_digest(pair.target)
            hasher.update(repr((images, pair.get_instructions(), self.get_size(pair))).encode())
        return hasher.hexdigest()

    def format_summary(self) -> str:
        sizes = Counter(map(self.get_size, self.train_pairs))
        return (
            f"Training {'an adapter on' if self.trains_adapter else 'the base'} "
            f"{self.config.base}: {self.recipe.steps:,} steps of {self.recipe.batch_size} samples. "
            "Sizes: " + ", ".join(f"{w}x{h} ({count:,} pairs)" for (w, h), count in sizes.items())
        )


def build_plan(dataset: PairDataset, recipe: Recipe, checkpoint: Path | None) -> TrainingPlan:
    """`checkpoint` is the last adapter that a resumed run saved, or None for a new run."""
    train = _limit_pairs_per_target(dataset, recipe.pairs_per_target)
    if not train:
        raise StyleFlowError(f"{dataset.pairs[0].source} needs a pair whose split is train.")
    validation = dataset.get_split("valid") if recipe.validate_every or recipe.preview_every else []
    validation = subsample_evenly(validation, _MAX_VALIDATION_PAIRS)
    family, initial = _resolve_base(recipe, checkpoint)
    check_recipe(recipe, family, initial)
    config = build_config(recipe, family, initial, dataset, train, validation)
    counts = _count_tokens(train + validation, family, config)
    return TrainingPlan(recipe, dataset, family, initial, config, train, validation, counts)


def _limit_pairs_per_target(dataset: PairDataset, max_count: int | None) -> list[Pair]:
    if max_count is None:
        return dataset.get_split("train")
    kept_pairs, counts = [], Counter[str]()
    # All targets use one order of the seeds, so that the kept pairs share seeds.
    for pair in sorted(dataset.get_split("train"), key=lambda pair: dataset.get_digest(pair.seed)):
        target_digest = dataset.get_digest(pair.target)
        counts[target_digest] += 1
        if counts[target_digest] <= max_count:
            kept_pairs.append(pair)
    return kept_pairs


def _uses_packaged_model(recipe: Recipe) -> bool:
    """Whether the run may outlive the packaged model. A distillation needs it as its teacher."""
    return recipe.model.lower() == "mini" and not recipe.adapter and not recipe.distill_calls


def _resolve_base(recipe: Recipe, checkpoint: Path | None) -> tuple[ModelFamily, Adapter | None]:
    if recipe.model == "new":
        return create_untrained_model(recipe.new_base)
    if checkpoint and _uses_packaged_model(recipe):  # an update may have replaced that model
        return resolve_model(checkpoint, None)
    return resolve_model(recipe.model, recipe.adapter, recipe.components)


def _count_tokens(pairs: list[Pair], family: ModelFamily, config: AdapterConfig) -> dict[str, int]:
    counts = {"": family.count_tokens("", config)}
    for pair in pairs:
        for instruction in pair.get_instructions().values():
            if instruction not in counts:
                try:
                    counts[instruction] = family.count_tokens(instruction, config)
                except StyleFlowError as error:
                    raise StyleFlowError(f"{pair.origin}: {error}") from None
    return counts

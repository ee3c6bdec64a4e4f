"""Build the configuration that the exported adapter's header stores."""

import numpy as np

from styleflow.adapter.weights import Adapter
from styleflow.config.adapter import AdapterConfig
from styleflow.config.sizes import check_size
from styleflow.config.spec import get_spec
from styleflow.data.dataset import PairDataset
from styleflow.data.pair import Pair
from styleflow.models.base import ModelFamily
from styleflow.text.instructions import collect_categories

from .recipe import Recipe


def build_config(
    recipe: Recipe,
    family: ModelFamily,
    initial: Adapter | None,
    dataset: PairDataset,
    pairs: list[Pair],
    validation_pairs: list[Pair],
) -> AdapterConfig:
    defaults = family.resolve_config(initial.config if initial else family.get_default_config())
    buckets, spec = recipe.bucket_sizes, get_spec(defaults)
    sizes = sorted({dataset.select_size(pair, buckets, recipe.benchmark_sizes) for pair in pairs})
    for size in sizes:
        check_size(size, "resolution and aspects")
    overrides = {
        "text_length": recipe.text_length,
        "lowercase": recipe.lowercase,
        "steps": recipe.sample_steps,
        "shift": recipe.sample_shift,
        "cfg": recipe.cfg,
        "sizes": sizes,
        "backdrop": recipe.backdrop or _measure_backdrop(dataset, pairs),
        "guidance": recipe.guidance,
        "categories": _collect_categories(initial, pairs, validation_pairs),
    }
    if recipe.distill_calls:
        overrides |= {"steps": recipe.distill_calls, "shift": recipe.distill_shift, "cfg": 1.0}
        overrides |= {"distilled": True, "format_version": 2}
        # The teacher's inputs must stay as it was trained on them.
        overrides |= {"backdrop": defaults.backdrop, "guidance": defaults.guidance}
    fields = defaults.model_dump() | {k: v for k, v in overrides.items() if v is not None}
    fields["folding"] = recipe.folding if recipe.fold and spec.supports_folding else None
    return AdapterConfig.model_validate(fields)


def _measure_backdrop(dataset: PairDataset, pairs: list[Pair]) -> list[int]:
    backdrops = b"".join(dataset.images[path].backdrop for path in {pair.target for pair in pairs})
    median_rgb = np.median(np.frombuffer(backdrops, np.uint8).reshape(-1, 3), axis=0)
    return [round(value) for value in median_rgb]


def _collect_categories(
    initial: Adapter | None, train: list[Pair], validation: list[Pair]
) -> tuple[str, ...]:
    instructions = {
        text for pair in train + validation for text in pair.get_instructions().values()
    }
    names = {pair.category for pair in train}
    return collect_categories(initial.config if initial else None, names, sorted(instructions))

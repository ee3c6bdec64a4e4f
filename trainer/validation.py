"""Reject a recipe that its base or initial adapter cannot run."""

from styleflow.adapter.weights import Adapter
from styleflow.errors import StyleFlowError
from styleflow.models.base import ModelFamily

from .recipe import Recipe


def check_recipe(recipe: Recipe, family: ModelFamily, initial: Adapter | None) -> None:
    family.check_trainable()
    trains_base = recipe.train != "adapter"
    if (trains_base and not family.spec.embeds_base) or (not trains_base and recipe.model == "new"):
        raise StyleFlowError(
            f"train: {recipe.train} is incompatible with model: {recipe.model}. "
            "Train a base from new or from Mini, and an adapter on any pretrained model."
        )
    if recipe.quantize != "no" and not family.spec.supports_quantization:
        raise StyleFlowError(f"Omit quantize: {recipe.quantize}; {recipe.model} cannot use it.")
    # These need what folding needs, a per-token attention bias, or seeds aligned with the target.
    uses_token_options = recipe.word_dropout or recipe.grid_jitter or recipe.backdrop_tokens < 1
    if uses_token_options and not family.spec.supports_folding:
        raise StyleFlowError(
            f"Omit word_dropout, grid_jitter and backdrop_tokens; {recipe.model} cannot use them."
        )
    _check_distillation(recipe, initial)
    if initial and not trains_base:
        rank = max((len(down) for down, _ in initial.lora.values()), default=0)
        if rank > recipe.rank:
            raise StyleFlowError(f"--rank must be >= {rank} for {initial.name}, got {recipe.rank}.")


def _check_distillation(recipe: Recipe, initial: Adapter | None) -> None:
    if initial and initial.config.distilled:
        raise StyleFlowError(
            f"{initial.name} is distilled. Start from the adapter that it imitates."
        )
    if not recipe.distill_calls:
        return
    is_trained = initial and (initial.lora or initial.seed_columns is not None)
    if not is_trained or recipe.train != "adapter":
        raise StyleFlowError("distill_calls needs a trained adapter to imitate. Set --adapter.")
    if recipe.grid_jitter or recipe.backdrop_tokens < 1 or recipe.perceptual_weight:
        raise StyleFlowError(
            "distill_calls uses no target images. Set --grid-jitter 0 --backdrop-tokens 1 "
            "--perceptual-weight 0."
        )

"""ComfyUI's FLUX.2 klein, which reads the seed as its first reference latent."""

import logging
from collections.abc import Callable

import comfy.text_encoders.flux
import torch
from comfy.conds import CONDRegular
from comfy.model_patcher import ModelPatcher
from comfy.patcher_extension import WrapperExecutor, WrappersMP
from comfy.sd import CLIP
from torch import Tensor

from ...styleflow.adapter.weights import Adapter
from ...styleflow.config import klein as defaults
from ...styleflow.config.adapter import AdapterConfig
from ...styleflow.errors import StyleFlowError
from .attachment import ATTACHMENT_KEY, DISABLE_SEED_KEY, REFERENCES_KEY, get_attachment
from .hooks import get_seed_latents, install_hooks

FAMILY, NAME = "klein", "FLUX.2 klein"


def check_comfyui_version() -> None:
    if not hasattr(comfy.text_encoders.flux, "KleinTokenizer"):
        raise StyleFlowError("This ComfyUI is too old for FLUX.2 klein. Update it, or use mini.")


def configure_models(
    model: ModelPatcher, clip: CLIP, adapter: Adapter, strength: float, is_distilled: bool
) -> AdapterConfig:
    """Add the hooks to a cloned `model` and `clip`. Return the config for this variant."""
    is_9b = model.model.diffusion_model.hidden_size > defaults.HIDDEN_SIZE_4B
    name, encoder_name = ("9B", "qwen_3_8b") if is_9b else ("4B", "qwen_3_4b")
    is_klein_encoder = isinstance(clip.tokenizer, comfy.text_encoders.flux.KleinTokenizer)
    if not is_klein_encoder or is_9b != (clip.tokenizer.clip_name == "qwen3_8b"):
        raise StyleFlowError(
            f"clip is not the text encoder of klein {name}. "
            f"Load {encoder_name} in Load CLIP, type flux2."
        )
    if is_9b:
        logging.warning(defaults.LICENSE_9B)
    install_hooks(model, _get_extra_conds, _run_transformer)
    model.add_wrapper_with_key(WrappersMP.PREPARE_SAMPLING, ATTACHMENT_KEY, _reserve_seed_memory)
    clip.set_tokenizer_option(f"{clip.tokenizer.clip_name}_min_length", adapter.config.text_length)
    return defaults.apply_variant_defaults(adapter.config, is_distilled)


def get_identifying_weight(model: ModelPatcher) -> Tensor:
    """Return a small tensor that differs between checkpoints, and that LoRAs do not patch."""
    return next(model.model.diffusion_model.double_blocks[0].img_attn.norm.parameters())


def _get_extra_conds(get_conds: Callable[..., dict], **inputs: Tensor) -> dict:
    """Put the seed before the conditioning's own references, from Reference Latent nodes."""
    references = [get_seed_latents(inputs).to(inputs["device"]), *inputs.get(REFERENCES_KEY, ())]
    conds = get_conds(**inputs | {REFERENCES_KEY: references})
    # ComfyUI pads shorter text to 512 tokens with zeros on the left, which training did not.
    conds["c_crossattn"] = CONDRegular(inputs["cross_attn"])
    return conds


def _reserve_seed_memory(
    executor: WrapperExecutor,
    model: ModelPatcher,
    noise_shape: torch.Size,
    conds: dict[str, list[dict]],
    *args: object,
    **kwargs: object,
) -> tuple:
    """ComfyUI's `estimate_memory` counts only the references that are in `conds`."""
    seed = torch.empty(get_attachment(model, "model").seed_shape, device="meta")
    with_seed = {
        name: [cond | {REFERENCES_KEY: [seed, *cond.get(REFERENCES_KEY, ())]} for cond in entries]
        for name, entries in conds.items()
    }
    real_model, _, models = executor(model, noise_shape, with_seed, *args, **kwargs)
    return real_model, conds, models


def _run_transformer(
    executor: WrapperExecutor,
    latents: Tensor,
    timestep: Tensor,
    context: Tensor,
    pooled: Tensor | None,
    guidance: Tensor | None,
    references: list[Tensor],
    control: dict | None,
    options: dict,
    **kwargs: Tensor,
) -> Tensor:
    """Wrap `Flux.forward`, whose positional parameters follow `executor`."""
    if options.get(DISABLE_SEED_KEY):
        references = [torch.zeros_like(reference) for reference in references]
    inputs = (latents, timestep, context, pooled, guidance, references, control)
    return executor(*inputs, options, **kwargs)

"""ComfyUI's FLUX.1 and Mini, which get the seed and folding's attention bias through patch hooks.

The input layer keeps its shape, so it can be quantized, offloaded or patched by other LoRAs.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from comfy.conds import CONDNoiseShape, CONDRegular
from comfy.model_patcher import ModelPatcher
from comfy.patcher_extension import WrapperExecutor
from comfy.sd import CLIP
from comfy.weight_adapter import LoRAAdapter
from torch import Tensor
from torch.nn.functional import pad

from ...styleflow.adapter.weights import Adapter
from ...styleflow.config.adapter import AdapterConfig
from ...styleflow.config.spec import FamilySpec, apply_base_defaults, get_spec
from ...styleflow.errors import StyleFlowError
from ...styleflow.models.flux1.folding import get_attention_bias
from ...styleflow.models.flux1.packing import pack_latents
from .attachment import DISABLE_SEED_KEY, DUPLICATE_ADAPTER_MESSAGE, SEED_COLUMNS_KEY
from .attention import BiasAttentionOverride
from .conditioning import fold_tokens
from .hooks import SEED_KEY, get_seed_latents, install_hooks

FAMILY, NAME = "flux", "FLUX"
_LOG_COUNTS_KEY = "styleflow_log_counts"


def configure_models(
    model: ModelPatcher, clip: CLIP, adapter: Adapter, strength: float, is_distilled: bool
) -> AdapterConfig:
    """Add the hooks to a cloned `model` and `clip`. Return the config for this base."""
    if _has_widening_lora(model):
        raise StyleFlowError(DUPLICATE_ADAPTER_MESSAGE)
    if not hasattr(clip.tokenizer, "t5xxl"):
        raise StyleFlowError("clip has no T5. Load clip_l and t5xxl in DualCLIPLoader, type flux.")
    embeds_guidance = model.model.model_config.unet_config["guidance_embed"]
    config = apply_base_defaults(adapter.config, embeds_guidance)
    seed_columns = None if adapter.seed_columns is None else adapter.seed_columns * strength
    spec = get_spec(config)
    run_transformer = functools.partial(_run_transformer, spec, seed_columns)
    install_hooks(model, functools.partial(_get_extra_conds, spec), run_transformer)
    clip.set_tokenizer_option("t5xxl_min_length", config.text_length)  # also for CLIP Text Encode
    return config


def get_identifying_weight(model: ModelPatcher) -> Tensor:
    """Return a small tensor that differs between checkpoints, and that LoRAs do not patch."""
    return model.model.diffusion_model.time_in.in_layer.bias


def _has_widening_lora(model: ModelPatcher) -> bool:
    """Whether a stock LoRA loader has added input columns, as a seed or control LoRA does."""
    entries = model.patches.get("diffusion_model.img_in.weight", [])
    loras = [patch.weights for _, patch, *_ in entries if isinstance(patch, LoRAAdapter)]
    in_features = model.model.diffusion_model.img_in.in_features
    return any(down.shape[1] > in_features for _, down, *_ in loras)


def _get_extra_conds(spec: FamilySpec, get_conds: Callable[..., dict], **inputs: Tensor) -> dict:
    """Extend `extra_conds`, whose entries ComfyUI batches and passes to the transformer."""
    seeds, noise, device = get_seed_latents(inputs), inputs["noise"], inputs["device"]
    if seeds.shape[1:] != noise.shape[1:]:
        raise StyleFlowError(
            f"latent is {_format_size(noise, spec)}, but the seed is {_format_size(seeds, spec)}. "
            "Use the latent of Seed Latent Concat, or set that node's width and height to match."
        )
    if not spec.supports_controlnet and inputs.get("control") is not None:
        raise StyleFlowError(
            "conditioning has a ControlNet, but model is a Mini, which no ControlNet fits. "
            "Remove Apply ControlNet, or use an adapter for FLUX."
        )
    conds = get_conds(**inputs)
    if "c_concat" in conds:
        raise StyleFlowError(DUPLICATE_ADAPTER_MESSAGE)
    conds[SEED_KEY] = CONDNoiseShape(seeds.to(device))
    # Another node's attention mask indexes the unfolded tokens.
    if "attention_mask" not in conds and (folded := fold_tokens(inputs["cross_attn"], inputs)):
        tokens, log_counts = folded
        conds["c_crossattn"] = CONDRegular(tokens.to(device))
        conds[_LOG_COUNTS_KEY] = CONDRegular(log_counts.to(device))
        # A ControlNet takes no attention bias, so it needs the unfolded tokens.
        conds.setdefault("crossattn_controlnet", CONDRegular(inputs["cross_attn"].to(device)))
    return conds


@dataclass
class _SeedPatch:
    """A `post_input` patch that adds the seed's projection to the embedded image tokens."""

    seed_tokens: Tensor  # [B, tokens, packed channels]
    seed_columns: Tensor | None  # [hidden size, packed channels]; None disables the seed
    was_called: bool = False

    def __call__(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        self.was_called = True
        if self.seed_columns is None:
            return state
        image_tokens = state["img"]
        projection = self.seed_tokens.float() @ self.seed_columns.to(image_tokens.device).T
        reference_count = image_tokens.shape[1] - projection.shape[1]
        projection = pad(projection.to(image_tokens.dtype), (0, 0, 0, reference_count))
        return state | {"img": image_tokens + projection}


def _run_transformer(
    spec: FamilySpec,
    seed_columns: Tensor | None,
    executor: WrapperExecutor,
    latents: Tensor,
    timestep: Tensor,
    context: Tensor,
    pooled: Tensor | None,
    guidance: Tensor | None,
    ref_latents: list[Tensor] | None,
    control: dict | None,
    options: dict,
    **kwargs: Tensor,
) -> Tensor:
    """Wrap `Flux.forward`, whose positional parameters follow `executor`."""
    seed_tokens = pack_latents(kwargs.pop(SEED_KEY))
    seed_columns = options.get(SEED_COLUMNS_KEY, seed_columns)
    seed_patch = _SeedPatch(seed_tokens, None if options.get(DISABLE_SEED_KEY) else seed_columns)
    patches = dict(options.get("patches", {}))
    patches["post_input"] = [seed_patch, *patches.get("post_input", [])]
    options = options | {"patches": patches}
    attention = None
    if (log_counts := kwargs.pop(_LOG_COUNTS_KEY, None)) is not None:
        reference_cells = sum(reference[0, 0].numel() for reference in ref_latents or ())
        image_token_count = seed_tokens.shape[1] + reference_cells // spec.patch_size**2
        bias = get_attention_bias(log_counts, image_token_count)
        kwargs["attention_mask"] = bias + kwargs.get("attention_mask", 0)
        attention = options["optimized_attention_override"] = BiasAttentionOverride()
    inputs = (latents, timestep, context, pooled, guidance, ref_latents, control)
    velocity = executor(*inputs, options, **kwargs)
    _check_hooks_were_called(seed_patch, attention, options)
    return velocity


def _check_hooks_were_called(
    seed_patch: _SeedPatch, attention: BiasAttentionOverride | None, options: dict
) -> None:
    if seed_patch.was_called and (attention is None or attention.was_called):
        return
    if options["sigmas"][0] < options["sample_sigmas"][0]:
        return  # a step cache may skip the transformer at any step but the first
    if not seed_patch.was_called:
        raise StyleFlowError(
            "model skips ComfyUI's input hooks, so it would ignore the seed. "
            "Remove the node that replaces FLUX's forward pass, such as TeaCache."
        )
    raise StyleFlowError(
        "model skips ComfyUI's attention hook, so it could ignore the instruction's attention "
        "bias. Remove or update the node that replaces FLUX's attention."
    )


def _format_size(latents: Tensor, spec: FamilySpec) -> str:
    width, height = spec.get_image_size(latents)
    return f"{width}x{height} with {latents.shape[1]} channels"

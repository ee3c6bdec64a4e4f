"""ComfyUI's FLUX.1 architecture, which Mini shares."""

from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP
from comfy.weight_adapter import LoRAAdapter
from torch import Tensor

from ...styleflow.adapter.weights import Adapter
from ...styleflow.config.adapter import AdapterConfig
from ...styleflow.config.spec import apply_base_defaults, get_spec
from ...styleflow.errors import StyleFlowError
from .attachment import DUPLICATE_ADAPTER_MESSAGE
from .flux1_hooks import install_hooks

FAMILY, NAME = "flux", "FLUX"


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
    install_hooks(model, get_spec(config), seed_columns)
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

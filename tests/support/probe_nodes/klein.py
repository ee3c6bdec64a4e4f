"""Load the small klein's encoders, which are too narrow for ComfyUI's stock loaders."""

from pathlib import Path
from unittest import mock

import comfy.model_management
import comfy.model_patcher
import comfy.sampler_helpers
import comfy.sd
import comfy.text_encoders.flux as flux_encoders
import comfy.utils
import torch
from comfy.supported_models_base import ClipTarget

_TOKENIZER_CLASS = getattr(flux_encoders, "KleinTokenizer", None)
_QWEN_CONFIG = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 28}
_QWEN_CONFIG |= {"num_attention_heads": 1, "num_key_value_heads": 1}
_VAE_CONFIG = {"ch": 32, "ch_mult": [1, 1, 1, 1], "num_res_blocks": 1, "attn_resolutions": []}
_VAE_CONFIG |= {"z_channels": 32, "double_z": True, "resolution": 64, "batch_norm_latent": True}
_VAE_CONFIG |= {"in_channels": 3, "out_ch": 3}


def load_encoders(directory):
    qwen_weights, vae_weights = (
        comfy.utils.load_torch_file(str(next(Path(directory, name).glob("*.safetensors"))))
        for name in ("text_encoder", "vae")
    )
    target = ClipTarget(flux_encoders.KleinTokenizer, flux_encoders.klein_te(torch.float32))
    options = {"qwen3_4b_model_config": _QWEN_CONFIG, "dtype": torch.float32}
    clip = comfy.sd.CLIP(target, model_options=options)
    clip.load_sd(qwen_weights)
    vae = comfy.sd.VAE(vae_weights, config={"params": {"ddconfig": _VAE_CONFIG, "embed_dim": 32}})
    vae.latent_channels, vae.downscale_ratio, vae.upscale_ratio = 128, 16, 16
    return clip, vae


def use_9b_tokenizer(clip):
    clip = clip.clone()
    clip.tokenizer = flux_encoders.KleinTokenizer8B()
    return (clip,)


def estimate_memory(model, conditioning):
    """Return the bytes that ComfyUI would reserve for sampling a 96x128 image."""
    conds = {"positive": comfy.sampler_helpers.convert_cond(conditioning)}
    options = comfy.model_patcher.create_model_options_clone(model.model_options)
    comfy.sampler_helpers.prepare_model_patcher(model, conds, options)
    with mock.patch.object(comfy.model_management, "load_models_gpu") as load_models:
        comfy.sampler_helpers.prepare_sampling(model, (1, 128, 8, 6), conds, options)
    return (torch.tensor([load_models.call_args.kwargs["memory_required"]]),)


def set_klein_support(is_supported):
    """Remove or restore the class that a ComfyUI from before klein lacks."""
    if is_supported:
        flux_encoders.KleinTokenizer = _TOKENIZER_CLASS
    else:
        del flux_encoders.KleinTokenizer
    return {"ui": {}}

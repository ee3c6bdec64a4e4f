"""Nodes for the benchmark and the tests. Only ComfyUI imports this package."""

import json
from pathlib import Path

import comfy.model_management
import comfy.sd
import comfy.utils
import torch
from comfy.model_patcher import ModelPatcher
from comfy.supported_models_base import ClipTarget
from comfy.text_encoders.flux import FluxTokenizer, flux_clip


class LoadRandomEncoders:
    """Load the small text encoders and VAE that `save_flux` wrote."""

    RETURN_TYPES, FUNCTION = ("CLIP", "VAE"), "execute"

    @staticmethod
    def INPUT_TYPES() -> dict[str, object]:
        return {"required": {"directory": ("STRING", {})}}

    def execute(self, directory: str) -> tuple[comfy.sd.CLIP, comfy.sd.VAE]:
        return _load_clip(Path(directory)), _load_vae(Path(directory))


class ComputeInputs:
    """An output node that saves nothing. A new `iteration` invalidates its cache entry."""

    RETURN_TYPES, FUNCTION, OUTPUT_NODE = (), "execute", True

    @staticmethod
    def INPUT_TYPES() -> dict[str, object]:
        optional = {name: (name.upper(),) for name in ("model", "conditioning", "latent")}
        return {"required": {"iteration": ("INT", {})}, "optional": optional}

    def execute(self, model: ModelPatcher | None = None, **_: object) -> dict[str, object]:
        if model:  # apply the LoRA patches now, not while sampling is timed
            comfy.model_management.load_models_gpu([model])
        return {"ui": {}}


def _load_state_dict(directory: Path) -> dict[str, torch.Tensor]:
    return comfy.utils.load_torch_file(str(next(directory.glob("*.safetensors"))))


def _load_clip(directory: Path) -> comfy.sd.CLIP:
    clip_config = json.loads((directory / "text_encoder" / "config.json").read_bytes())
    t5_config = json.loads((directory / "text_encoder_2" / "config.json").read_bytes())
    t5_config["dense_act_fn"] = "gelu_pytorch_tanh"
    options = {"clip_l_model_config": clip_config, "t5xxl_model_config": t5_config}
    target = ClipTarget(FluxTokenizer, flux_clip(torch.float32))
    clip = comfy.sd.CLIP(target, model_options=options | {"dtype": torch.float32})
    weights = _load_state_dict(directory / "text_encoder")
    clip.load_sd({"text_model." + key.removeprefix("text_model."): weights[key] for key in weights})
    clip.load_sd(_load_state_dict(directory / "text_encoder_2"))
    return clip


def _load_vae(directory: Path) -> comfy.sd.VAE:
    channels = json.loads((directory / "vae" / "config.json").read_bytes())["latent_channels"]
    ddconfig = {"ch": 32, "ch_mult": [1, 1, 1, 1], "num_res_blocks": 1, "attn_resolutions": []}
    ddconfig |= {"z_channels": channels, "double_z": True, "resolution": 64}
    config = {"ddconfig": ddconfig | {"in_channels": 3, "out_ch": 3}, "embed_dim": channels}
    vae = comfy.sd.VAE(_load_state_dict(directory / "vae"), config={"params": config})
    vae.latent_channels = channels
    return vae


NODE_CLASS_MAPPINGS = {"LoadRandomEncoders": LoadRandomEncoders, "ComputeInputs": ComputeInputs}

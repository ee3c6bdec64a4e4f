"""Load Mini as ComfyUI's MODEL, CLIP and VAE."""

import json

import torch
from comfy import latent_formats, model_management, sd1_clip, supported_models
from comfy.ldm.flux.model import FluxParams
from comfy.model_detection import convert_diffusers_mmdit
from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP, VAE
from comfy.supported_models_base import ClipTarget
from comfy.text_encoders.flux import T5XXLTokenizer
from comfy.text_encoders.t5 import T5
from comfy.utils import load_torch_file

from ...styleflow.adapter.weights import Adapter
from ...styleflow.config.adapter import MiniConfig
from ...styleflow.config.spec import get_spec
from ...styleflow.errors import StyleFlowError
from ...styleflow.models import hub
from ...styleflow.runtime.winograd import enable_winograd
from .conditioning import T5_EOS_ID, count_prompt_tokens


class MiniModelConfig(supported_models.Flux):
    latent_format = latent_formats.SD15


class MiniTokenizer(sd1_clip.SD1Tokenizer):
    def __init__(self, **kwargs: object) -> None:
        super().__init__(name="t5xxl", tokenizer=T5XXLTokenizer, **kwargs)  # one T5 vocabulary


class MiniT5(sd1_clip.SDClipModel):
    def __init__(self, config: dict[str, object], **kwargs: object) -> None:
        ids = {"end": T5_EOS_ID, "pad": 0}
        super().__init__(textmodel_json_config=config, special_tokens=ids, model_class=T5, **kwargs)

    def encode_token_weights(self, token_weight_pairs: list) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the token embeddings and, as the pooled output, their mean without padding."""
        embeddings = super().encode_token_weights(token_weight_pairs)[0]
        return embeddings, embeddings[:, : count_prompt_tokens(token_weight_pairs)].mean(dim=1)


def load_mini(adapter: Adapter, config: MiniConfig) -> tuple[ModelPatcher, CLIP, VAE]:
    vae_path = hub.fetch_files(config.vae, *hub.VAE_FILES) / hub.VAE_FILES[1]
    vae = VAE(sd=load_torch_file(str(vae_path)))
    if vae.device.type == "cpu" and vae.vae_dtype == torch.float32:
        enable_winograd(vae.first_stage_model)
    return _load_transformer(adapter, config), _load_text_encoder(config.t5), vae


def _load_transformer(adapter: Adapter, config: MiniConfig) -> ModelPatcher:
    unet_config = {
        "image_model": "flux",
        "in_channels": config.latent_channels,
        "out_channels": config.latent_channels,
        "vec_in_dim": config.text_width,
        "context_in_dim": config.text_width,
        "hidden_size": config.heads * sum(config.rope_axes),
        "mlp_ratio": 4.0,
        "depth": config.double_blocks,
        "depth_single_blocks": config.single_blocks,
        "axes_dim": list(config.rope_axes),
        "theta": 10_000,
        "patch_size": get_spec(adapter.config).patch_size,
        "qkv_bias": True,
        "guidance_embed": False,
        "num_heads": config.heads,
    }
    if "txt_ids_dims" in FluxParams.__annotations__:  # absent in ComfyUI 0.3.64, required later
        unet_config["txt_ids_dims"] = []
    model_config = MiniModelConfig(unet_config)
    model_config.set_inference_dtype(torch.float32, None)
    offload_device = model_management.unet_offload_device()
    model = model_config.get_model({}, device=offload_device)
    # Copies, since the conversion swaps scale and shift in place.
    weights = {key: tensor.clone() for key, tensor in adapter.base_weights.items()}
    state_dict = convert_diffusers_mmdit(weights)
    try:
        model.diffusion_model.load_state_dict(state_dict)
    except (RuntimeError, TypeError):
        raise adapter.make_base_mismatch_error() from None
    return ModelPatcher(model, model_management.get_torch_device(), offload_device)


def _load_text_encoder(source: str) -> CLIP:
    directory = hub.fetch_files(source, *hub.T5_FILES)
    config = json.loads((directory / "config.json").read_bytes())
    config |= {"dense_act_fn": "gelu_pytorch_tanh", "is_gated_act": True}
    target = ClipTarget(MiniTokenizer, sd1_clip.SD1ClipModel)
    target.params = {"name": "t5xxl", "clip_model": MiniT5, "config": config}
    clip = CLIP(target, model_options={"dtype": torch.float32})
    missing_keys, _ = clip.load_sd(load_torch_file(str(directory / "model.safetensors")))
    if missing_keys:
        raise StyleFlowError(f"{source} has no {missing_keys[0]}. Set small_base.t5 to a FLAN-T5.")
    return clip

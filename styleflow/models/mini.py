"""Mini: a small FLUX transformer stored in its adapter file, with a public VAE and T5."""

import torch
from diffusers import AutoencoderKL
from transformers import T5EncoderModel

from ..adapter.weights import Adapter
from ..config.adapter import AdapterConfig
from ..config.spec import get_spec
from . import hub
from .base import Transformer
from .flux1.architecture import FluxArchitecture
from .flux1.text_encoder import T5TextEncoder
from .vae import VaeCodec


class MiniFamily(FluxArchitecture):
    def __init__(self, adapter: Adapter) -> None:
        assert adapter.config.small_base
        self._adapter, self.spec = adapter, get_spec(adapter.config)
        self._config = config = adapter.config.small_base
        self.tokenizer_file = config.t5, "tokenizer.json"
        transformer_config = {
            "in_channels": self.spec.packed_channels,
            "num_layers": config.double_blocks,
            "num_single_layers": config.single_blocks,
            "num_attention_heads": config.heads,
            "attention_head_dim": sum(config.rope_axes),
            "axes_dims_rope": config.rope_axes,
            "joint_attention_dim": config.text_width,
            "pooled_projection_dim": config.text_width,
        }
        super().__init__(adapter.name, transformer_config)
        self.encoder_sources, self.base_weights = (config.vae, config.t5), adapter.base_weights

    def get_default_config(self) -> AdapterConfig:
        return self._adapter.config

    def load_transformer(self, dtype: torch.dtype) -> Transformer:
        transformer = self.build_meta_model()
        weights = {key: weight.to(dtype, copy=True) for key, weight in self.base_weights.items()}
        try:
            transformer.load_state_dict(weights, assign=True)
        except RuntimeError:
            raise self._adapter.make_base_mismatch_error() from None
        return transformer.eval()

    def load_vae(self, device: torch.device, bf16: bool = False) -> VaeCodec:
        directory = hub.fetch_files(self._config.vae, *hub.VAE_FILES)
        vae = AutoencoderKL.from_pretrained(directory, use_safetensors=True)
        return VaeCodec(vae, device, bf16)

    def load_text_encoder(self, dtype: torch.dtype, device: torch.device) -> T5TextEncoder:
        directory = hub.fetch_files(self._config.t5, *hub.T5_FILES)
        t5 = hub.load_submodel(T5EncoderModel, directory, dtype=dtype)
        return T5TextEncoder(self.tokenizer, t5, device)

"""FLUX.1-dev and schnell, from a directory, a hub id, or a single safetensors or GGUF file."""

from dataclasses import replace
from pathlib import Path

import torch
from diffusers import AutoencoderKL, FluxTransformer2DModel
from transformers import CLIPTextModel, CLIPTokenizer, T5EncoderModel

from ...config.adapter import AdapterConfig
from ...config.spec import FLUX1_SPEC
from ...errors import StyleFlowError
from .. import hub
from ..base import Transformer
from ..checkpoint_header import CheckpointHeader
from ..checkpoint_loading import load_transformer
from ..vae import VaeCodec
from .architecture import FluxArchitecture
from .text_encoder import T5TextEncoder

FLUX_DEV = "black-forest-labs/FLUX.1-dev"
FLUX_SCHNELL = "black-forest-labs/FLUX.1-schnell"
_SCHNELL_SPEC = replace(FLUX1_SPEC, license="FLUX.1-schnell is under Apache-2.0.")


class Flux1Family(FluxArchitecture):
    def __init__(self, name: str, transformer_config: dict, components: str | None = None) -> None:
        """`components` is the directory or hub id of the VAE and the text encoders."""
        super().__init__(name, transformer_config)
        self.spec = FLUX1_SPEC if self.embeds_guidance else _SCHNELL_SPEC
        self.components = components or name
        self.encoder_sources = (self.components,)
        self.tokenizer_file = self.components, "tokenizer_2/tokenizer.json"

    @classmethod
    def from_pretrained(
        cls, model: str, components: str | None, header: CheckpointHeader | None
    ) -> "Flux1Family":
        """`header` is that of `model` if it is a single file."""
        source = model
        if header:
            _check_input_layer(header)
            is_dev = header.has_key_prefix("guidance_in.", "time_text_embed.guidance_embedder.")
            source = components = components or (FLUX_DEV if is_dev else FLUX_SCHNELL)
        config = hub.fetch_json(source, "transformer/config.json")
        if config.get("_class_name") != FluxTransformer2DModel.__name__:
            raise StyleFlowError(f"{source} is not a FLUX.1 model. Use FLUX.1-dev or schnell.")
        if header:  # dev and schnell share their components, so the file decides
            config["guidance_embeds"] = is_dev
        return cls(model, config, components)

    def get_default_config(self) -> AdapterConfig:
        return AdapterConfig(base=Path(self.name).name)

    def load_transformer(self, dtype: torch.dtype) -> Transformer:
        config = {"guidance_embeds": self.embeds_guidance}
        return load_transformer(FluxTransformer2DModel, self.name, self.components, dtype, **config)

    def load_vae(self, device: torch.device, bf16: bool = False) -> VaeCodec:
        return VaeCodec(hub.load_component(AutoencoderKL, self.components, "vae"), device, bf16)

    def load_text_encoder(self, dtype: torch.dtype, device: torch.device) -> T5TextEncoder:
        t5 = hub.load_component(T5EncoderModel, self.components, "text_encoder_2", dtype=dtype)
        clip = hub.load_component(CLIPTextModel, self.components, "text_encoder", dtype=dtype)
        tokenizer = CLIPTokenizer.from_pretrained(hub.fetch_component(self.components, "tokenizer"))
        return T5TextEncoder(self.tokenizer, t5, device, tokenizer, clip)


def _check_input_layer(header: CheckpointHeader) -> None:
    shape = header.input_layer_shape
    if shape[1] != FLUX1_SPEC.packed_channels:
        raise StyleFlowError(
            f"{header.path} has {shape[1]} input channels, as FLUX Fill, Depth and Canny do, so "
            "it cannot take a seed. Use plain FLUX.1-dev or schnell."
        )

"""FLUX.2 klein, distilled or base, from a directory, a hub id or a single file."""

import functools
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
from diffusers import AutoencoderKLFlux2, Flux2Transformer2DModel
from einops import rearrange
from torch import Tensor
from transformers import Qwen3Config, Qwen3Model

from ...config.adapter import AdapterConfig
from ...config.klein import DEFAULT_CONFIG, HIDDEN_SIZE_4B, LICENSE_9B, apply_variant_defaults
from ...config.spec import KLEIN_SPEC
from ...errors import StyleFlowError
from ...runtime.devices import check_total_memory
from .. import hub
from ..base import Conditioning, ModelFamily, Transformer
from ..checkpoint_header import CheckpointHeader
from ..checkpoint_loading import load_transformer
from .text_encoder import OUTPUT_LAYERS, Qwen3TextEncoder, tokenize_instruction
from .vae import Flux2VaeCodec

HUB_IDS = {
    "klein": "black-forest-labs/FLUX.2-klein-4B",
    "klein-base": "black-forest-labs/FLUX.2-klein-base-4B",
}
_REFERENCE_INDEX_STEP = 10  # reference image k has position 10 k on the first axis


class KleinFamily(ModelFamily):
    def __init__(self, name: str, config: dict, components: str, is_distilled: bool) -> None:
        """`components` is the directory or hub id of the VAE and the text encoder."""
        super().__init__(name, config)
        self.components, self.is_distilled = components, is_distilled
        self.encoder_sources = (components,)
        self.tokenizer_file = components, "tokenizer/tokenizer.json"
        self.spec = KLEIN_SPEC
        if self.hidden_size > HIDDEN_SIZE_4B:
            self.spec = replace(KLEIN_SPEC, license=LICENSE_9B)
            logging.getLogger(__name__).warning("%s: %s", name, LICENSE_9B)

    @classmethod
    def from_pretrained(
        cls, model: str, components: str | None, header: CheckpointHeader | None
    ) -> "KleinFamily":
        """Reads only configuration files, and checks that the weights would fit in memory."""
        if header and header.has_key_prefix("guidance_in."):
            raise StyleFlowError(f"{model} is FLUX.2-dev, which is not supported. Use klein.")
        if header and not components:
            raise StyleFlowError(
                f"{model} is a FLUX.2 klein, whose base and distilled weights look the same. "
                "Set components to klein for the distilled model, or to klein-base."
            )
        components = components or model
        source = components if header else model
        index = hub.fetch_json(source, "model_index.json")
        if index.get("_class_name") != "Flux2KleinPipeline":
            raise StyleFlowError(f"{source} is not FLUX.2 klein. Set model to klein or klein-base.")
        config = hub.fetch_json(source, "transformer/config.json")
        family = cls(model, config, components, bool(index.get("is_distilled")))
        with torch.device("meta"):
            qwen = Qwen3Model(family._qwen_config)
        transformer_bytes = 2 * family.count_parameters()  # in bf16
        if header:
            _check_width(header, family)
            if header.is_gguf:
                transformer_bytes = header.path.stat().st_size
        check_total_memory(model, transformer_bytes + 2 * qwen.num_parameters())
        return family

    @functools.cached_property
    def _qwen_config(self) -> Qwen3Config:
        """Without the layers after the last output layer, a quarter of the encoder."""
        config = hub.fetch_json(self.components, "text_encoder/config.json")
        config |= {"num_hidden_layers": max(OUTPUT_LAYERS), "layer_types": None}
        return Qwen3Config.from_dict(config)

    def get_default_config(self) -> AdapterConfig:
        return DEFAULT_CONFIG.model_copy(update={"base": Path(self.name).name})

    def resolve_config(self, config: AdapterConfig) -> AdapterConfig:
        return apply_variant_defaults(config, self.is_distilled)

    def check_trainable(self) -> None:
        if self.is_distilled:
            raise StyleFlowError(
                f"{self.name} is distilled, and training would undo that. Train with --model "
                "klein-base: the adapter then runs on both."
            )

    def count_tokens(self, instruction: str, config: AdapterConfig) -> int:
        return len(tokenize_instruction(self.tokenizer, instruction, config))

    def load_text_encoder(self, dtype: torch.dtype, device: torch.device) -> Qwen3TextEncoder:
        directory = hub.fetch_component(self.components, "text_encoder")
        qwen = hub.load_submodel(Qwen3Model, directory, config=self._qwen_config, dtype=dtype)
        return Qwen3TextEncoder(self.tokenizer, qwen, device)

    def load_vae(self, device: torch.device, bf16: bool = False) -> Flux2VaeCodec:
        vae = hub.load_component(AutoencoderKLFlux2, self.components, "vae")
        return Flux2VaeCodec(vae, device, bf16)

    def load_transformer(self, dtype: torch.dtype) -> Transformer:
        return load_transformer(Flux2Transformer2DModel, self.name, self.components, dtype)

    def create_transformer(self) -> Transformer:
        return Flux2Transformer2DModel.from_config(self.transformer_config)

    def add_seed_layers(self, transformer: Transformer, weights: Tensor | None = None) -> None:
        """klein reads reference images through its existing input layer."""

    def predict_velocity(
        self, transformer: Callable, latents: Tensor, sigmas: Tensor, conditioning: Conditioning
    ) -> Tensor:
        """The token sequence is the noisy image followed by each seed, which has no noise."""
        device, (batch_size, _, height, width) = latents.device, latents.shape
        images = [latents, *(seed.to(latents) for seed in conditioning.seeds)]
        image_ids = [_get_image_ids(image, index) for index, image in enumerate(images)]
        text = conditioning.text.tokens.to(latents)
        text_ids = torch.zeros(text.shape[1], 4, device=device)
        text_ids[:, 3] = torch.arange(text.shape[1], device=device)
        [output] = transformer(
            hidden_states=torch.cat([rearrange(x, "b c h w -> b (h w) c") for x in images], dim=1),
            encoder_hidden_states=text,
            timestep=sigmas.to(device).expand(batch_size),
            img_ids=torch.cat(image_ids).to(device),
            txt_ids=text_ids,
            return_dict=False,
        )
        return rearrange(output[:, : height * width].float(), "b (h w) c -> b c h w", h=height)


def _check_width(header: CheckpointHeader, family: KleinFamily) -> None:
    width = header.input_layer_shape[0]
    if width != family.hidden_size:
        licence = f" {LICENSE_9B}" if width > HIDDEN_SIZE_4B else ""
        raise StyleFlowError(
            f"{header.path} has width {width}, but {family.components} has {family.hidden_size}. "
            f"Set components to the model that the file was made from.{licence}"
        )


def _get_image_ids(latents: Tensor, image_index: int) -> Tensor:
    """[H * W, 4]: each token's position as (image, row, column, 0)."""
    image = torch.tensor([_REFERENCE_INDEX_STEP * image_index])
    rows, columns = (torch.arange(length) for length in latents.shape[-2:])
    return torch.cartesian_prod(image, rows, columns, torch.arange(1)).float()

"""The interface of a model family. Latents are normalized, with shape [B, C, H, W]."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from ..adapter.lora import merge_lora
from ..adapter.weights import Adapter
from ..config.adapter import AdapterConfig
from ..config.spec import FamilySpec
from . import hub
from .text_embeddings import TextEmbeddings

if TYPE_CHECKING:
    from diffusers import ModelMixin as Transformer

    from .vae import VaeCodec
else:
    Transformer = nn.Module


@dataclass(frozen=True)
class Conditioning:
    text: TextEmbeddings
    seeds: Sequence[Tensor] = ()  # each item is a batch of seed latents
    guidance: float | None = None  # ignored by a base with no guidance input
    grid_offset: tuple[int, int] = (0, 0)  # latent rows and columns cropped from the top and left
    token_weights: Tensor | None = None
    """How many image tokens each one represents. A token of weight 0 is skipped: velocity 0."""


class TextEncoder(Protocol):
    modules: list[nn.Module]  # loaded on the CPU; the caller passes them to `dispatch_modules`

    def encode(self, texts: Sequence[str], config: AdapterConfig) -> list[TextEmbeddings]: ...


class ModulationCache(Protocol):
    """Precomputes the outputs of `layers`, which depend on the timestep but not on the latents."""

    layers: list[nn.Module]

    def precompute(
        self, sigmas: Tensor, conditioning: Conditioning, dtype: torch.dtype
    ) -> Iterator[Sequence[Tensor]]: ...
    def set_cached_outputs(self, outputs: Sequence[Tensor]) -> None: ...


class ModelFamily(ABC):
    """A frozen base model. Construction reads no large weights; each component loads on request."""

    spec: FamilySpec
    encoder_sources: tuple[str, ...]  # directories or hub ids of the VAE and text encoders
    tokenizer_file: tuple[str, str]  # the directory or hub id, and the file in it
    base_weights: dict[str, Tensor]  # to store in an adapter file; empty unless spec.embeds_base

    def __init__(self, name: str, config: dict) -> None:
        self.name, self.transformer_config, self.base_weights = name, config, {}
        self.hidden_size = config["num_attention_heads"] * config["attention_head_dim"]
        self.block_count = config["num_layers"] + config["num_single_layers"]
        self.text_width = config["joint_attention_dim"]

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        return hub.load_tokenizer(*self.tokenizer_file)

    @abstractmethod
    def get_default_config(self) -> AdapterConfig: ...

    @abstractmethod
    def resolve_config(self, config: AdapterConfig) -> AdapterConfig:
        """Return `config` with the sampling settings that this base requires."""

    @abstractmethod
    def count_tokens(self, instruction: str, config: AdapterConfig) -> int:
        """Raises StyleFlowError if the text encoder cannot read `instruction`."""

    @abstractmethod
    def load_text_encoder(self, dtype: torch.dtype, device: torch.device) -> TextEncoder: ...

    @abstractmethod
    def load_vae(self, device: torch.device, bf16: bool = False) -> "VaeCodec": ...

    @abstractmethod
    def load_transformer(self, dtype: torch.dtype) -> Transformer: ...

    @abstractmethod
    def create_transformer(self) -> Transformer:
        """Return a transformer initialized for training from scratch."""

    @abstractmethod
    def add_seed_layers(self, transformer: Transformer, weights: Tensor | None = None) -> None:
        """Add the layers through which a seed enters. `weights` defaults to zeros."""

    @abstractmethod
    def predict_velocity(
        self, transformer: Callable, latents: Tensor, sigmas: Tensor, conditioning: Conditioning
    ) -> Tensor:
        """Return the fp32 velocity, noise - data. `latents` sets the device and compute dtype."""

    def check_trainable(self) -> None:  # noqa: B027 (most bases are trainable)
        """Raises StyleFlowError if adapters should not be trained on this base."""

    def cache_modulation(self, transformer: Transformer) -> ModulationCache | None:
        return None

    def build_meta_model(self) -> Transformer:
        with torch.device("meta"):
            return self.create_transformer()

    def count_parameters(self) -> int:
        return sum(weight.numel() for weight in self.build_meta_model().parameters())

    def apply_adapter(
        self, transformer: Transformer, adapter: Adapter, strength: float, dtype: torch.dtype
    ) -> None:
        merge_lora(transformer, adapter, strength, dtype)
        if adapter.seed_columns is not None:
            self.add_seed_layers(transformer, adapter.seed_columns * strength)
        transformer.requires_grad_(False)

"""Each family's constants and noise schedule. Importable without torch or diffusers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..errors import StyleFlowError
from .adapter import AdapterConfig
from .klein import FINISH_TEMPLATE

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class FamilySpec:
    name: str
    license: str
    latent_channels: int
    vae_scale_factor: int  # pixels per latent cell, along each axis
    patch_size: int  # latent cells per token, along each axis
    lora_targets: tuple[str, ...]  # module name suffixes, besides the input layer
    text_input_layers: Mapping[str, str]  # layer name -> the TextEmbeddings field that it reads
    has_seed_columns: bool = True  # otherwise, seeds enter as reference tokens
    max_references: int = 0  # reference images besides the seed
    has_variants: bool = False  # whether several bases share adapters, or run with none
    supports_controlnet: bool = True
    supports_folding: bool = True  # whether all text tokens share one position id
    supports_quantization: bool = True
    supports_any_size: bool = True  # otherwise, only the sizes in the adapter's config
    embeds_base: bool = False  # whether the base is trainable and stored in the adapter file
    restricts_categories: bool = False  # to those in the adapter's config
    refine_denoise: float = 0.6  # the default with a start image; a sigma of about 0.75
    finish_template: str | None = None  # the prompt that re-renders a reference image

    @property
    def token_size(self) -> int:
        return self.vae_scale_factor * self.patch_size

    @property
    def packed_channels(self) -> int:
        return self.latent_channels * self.patch_size**2

    def get_latent_shape(self, size: tuple[int, int]) -> tuple[int, int, int]:
        width, height = (side // self.vae_scale_factor for side in size)
        return self.latent_channels, height, width

    def get_image_size(self, latents: "Tensor") -> tuple[int, int]:
        return latents.shape[-1] * self.vae_scale_factor, latents.shape[-2] * self.vae_scale_factor

    def count_image_tokens(self, size: tuple[int, int]) -> int:
        return (size[0] // self.token_size) * (size[1] // self.token_size)

    def get_shift(self, size: tuple[int, int], num_steps: int, fixed_shift: float | None) -> float:
        return fixed_shift or math.exp(self.compute_mu(self.count_image_tokens(size), num_steps))

    def compute_mu(self, token_count: int, num_steps: int) -> float:
        """The shift's logarithm. FLUX.1's is linear: 0.5 at 256 tokens and 1.15 at 4,096."""
        return 0.5 + (1.15 - 0.5) * (token_count - 256) / (4096 - 256)


class KleinSpec(FamilySpec):
    def compute_mu(self, token_count: int, num_steps: int) -> float:
        """Black Forest Labs' fits at 10 and at 200 steps, interpolated linearly in `num_steps`."""
        mu_10 = 8.73809524e-05 * token_count + 1.89833333
        mu_200 = 0.00016927 * token_count + 0.45666666
        if token_count > 4300:
            return mu_200
        return mu_10 + (mu_200 - mu_10) * (num_steps - 10) / (200 - 10)


_JOINT_ATTENTION_LAYERS = (
    *(f"attn.{name}" for name in ("to_q", "to_k", "to_v", "to_out.0")),
    *(f"attn.{name}" for name in ("add_q_proj", "add_k_proj", "add_v_proj", "to_add_out")),
)
FLUX1_SPEC = FamilySpec(
    name="flux",
    license="The FLUX.1 [dev] Non-Commercial License covers FLUX.1-dev and adapters trained on it.",
    latent_channels=16,
    vae_scale_factor=8,
    patch_size=2,
    lora_targets=(
        *_JOINT_ATTENTION_LAYERS,
        *(f"{name}.net.{layer}" for name in ("ff", "ff_context") for layer in ("0.proj", "2")),
    ),
    text_input_layers={
        "context_embedder": "tokens",
        "time_text_embed.text_embedder.linear_1": "pooled",
    },
)
KLEIN_SPEC = KleinSpec(
    name="klein",
    license="FLUX.2 klein 4B is under Apache-2.0.",
    latent_channels=128,  # the VAE's 32, packed 2x2
    vae_scale_factor=16,
    patch_size=1,
    lora_targets=(
        *_JOINT_ATTENTION_LAYERS,
        *(f"{name}.linear_{layer}" for name in ("ff", "ff_context") for layer in ("in", "out")),
        *("attn.to_qkv_mlp_proj", "attn.to_out"),  # the single-stream blocks
    ),
    text_input_layers={"context_embedder": "tokens"},
    has_seed_columns=False,
    max_references=3,
    has_variants=True,
    supports_folding=False,
    refine_denoise=0.25,  # its timestep shift is about 9
    finish_template=FINISH_TEMPLATE,
)


def get_spec(config: AdapterConfig) -> FamilySpec:
    if config.family == "klein":
        return KLEIN_SPEC
    if config.small_base is None:
        return FLUX1_SPEC
    return replace(
        FLUX1_SPEC,
        name="mini",
        license="StyleFlow Mini is for non-commercial evaluation, and this file contains it.",
        latent_channels=config.small_base.latent_channels,
        supports_controlnet=False,
        supports_quantization=False,
        supports_any_size=False,
        embeds_base=True,
        restricts_categories=True,
    )


def check_trained_size(size: tuple[int, int], config: AdapterConfig) -> None:
    """At any other size than its training sizes, Mini generates tiled fragments."""
    if not get_spec(config).supports_any_size and size not in config.sizes:
        trained_sizes = ", ".join(f"{width}x{height}" for width, height in config.sizes)
        raise StyleFlowError(
            f"The size is {size[0]}x{size[1]}, but Mini was trained only at {trained_sizes}. "
            "Use a trained size, and resize the result."
        )


def apply_base_defaults(config: AdapterConfig, embeds_guidance: bool) -> AdapterConfig:
    """FLUX.1-schnell, which has no guidance input, is distilled for 4 unshifted steps."""
    if config.family == "flux" and not embeds_guidance and not config.distilled:
        return config.model_copy(update={"steps": 4, "shift": 1.0})
    return config

"""The settings that an adapter was trained with. Field names are keys of its file header."""

from typing import Annotated, Literal

from pydantic import Field

from .sizes import MIN_SIDE, SIZE_MULTIPLE, SideLength
from .validation import FrozenModel

FORMAT_VERSION = 2

PromptTemplate = Annotated[str, Field(pattern=r"\{instruction\}", max_length=10_000)]
Uint8 = Annotated[int, Field(ge=0, le=255)]


class Folding(FrozenModel):
    version: Literal[1] = 1
    """Clustering algorithm. 1 is Ward linkage on Euclidean distances."""
    total: int = Field(default=64, ge=2, le=512)
    """Text token count after folding."""
    min_padding: int = Field(default=16, ge=1, le=512)
    """Minimum number of padding clusters. The total grows for a longer instruction."""


class MiniConfig(FrozenModel):
    """The architecture of a Mini base, whose weights are stored in the adapter file."""

    vae: str = "stabilityai/sd-vae-ft-mse"
    """Hub id of the VAE."""
    t5: str = "google/flan-t5-small"
    """Hub id of the text encoder."""
    latent_channels: int = Field(default=4, ge=1, le=64)
    """Channel count of the VAE's latents."""
    text_width: int = Field(default=512, ge=1, le=4096)
    """Hidden size of the text encoder."""
    heads: int = Field(default=4, ge=1, le=24)
    """Number of attention heads."""
    rope_axes: tuple[int, int, int] = (4, 22, 22)
    """Rotary dimensions for image index, row and column. Their sum is the head dimension."""
    double_blocks: int = Field(default=2, ge=1, le=19)
    """Number of blocks with separate weights for text and image tokens."""
    single_blocks: int = Field(default=6, ge=1, le=38)
    """Number of blocks with shared weights."""


class AdapterConfig(FrozenModel):
    """The defaults describe the paper authors' adapters, which have no header."""

    omit_if_unset = ("prompt_template", "reference_size", "distilled")

    format_version: Literal[1, 2] = 1
    family: Literal["flux", "mini", "klein"] = "flux"
    base: str = "FLUX.1-dev"
    small_base: MiniConfig | None = None
    sizes: tuple[tuple[SideLength, SideLength], ...] = Field(
        default=((128, 128), (224, 224), (512, 512)), min_length=1
    )
    fit: Literal["pad"] = "pad"
    backdrop: tuple[Uint8, Uint8, Uint8] = (255, 255, 255)
    text_length: int = Field(default=512, ge=8, le=512)
    lowercase: bool = False
    folding: Folding | None = None
    guidance: float = 3.5
    cfg: float = 1.0
    steps: int = Field(default=20, ge=1)
    shift: float | None = Field(default=None, gt=0)
    """Timestep shift. None derives it from the image size."""
    distilled: bool = False
    """Whether the adapter was trained for exactly `steps` and `shift`, with its cfg included."""
    categories: tuple[str, ...] = ()
    prompt_template: PromptTemplate | None = None
    """The text encoder's input, in which the garment phrase replaces {instruction}."""
    reference_size: SideLength | None = None
    """The longer side of a seed that enters as a reference image. None for seed channels."""

    @property
    def default_size(self) -> tuple[int, int]:
        return max(self.sizes, key=lambda size: size[0] * size[1])

    def get_seed_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """Return the size of the seed for an output of `size`, which has the same aspect ratio."""
        scale = min(1, self.reference_size / max(size)) if self.reference_size else 1
        width, height = (round(side * scale / SIZE_MULTIPLE) * SIZE_MULTIPLE for side in size)
        return max(width, MIN_SIDE), max(height, MIN_SIDE)

"""What the tasks need of a model. The pipeline and a ComfyUI graph each implement it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from PIL import Image

from ..config.adapter import AdapterConfig
from ..config.options import SamplingOptions, get_encoding_config
from ..config.sizes import Size
from ..images.io import ImageInput, get_image_name
from ..images.preprocessing import load_garment_image, prepare_seed
from ..text.interpretation import Interpreter

if TYPE_CHECKING:  # these import PyTorch, which would slow down --help
    from torch import Tensor

    from ..adapter.weights import Provenance
    from ..sampling.flow import VelocityWrapper


@dataclass
class GenerationRequest:
    """One image to generate. Its input images are already preprocessed."""

    seed: Image.Image
    instruction: str
    noise_seed: int
    seed_name: str = ""
    start: Image.Image | None = None
    redraw: Image.Image | None = None
    references: Sequence[Image.Image] = ()  # further seeds
    size: Size | None = None  # of the output, if it differs from the seed's
    options: SamplingOptions | None = None  # the shared options with this request's negative
    wrap_velocity: "VelocityWrapper | None" = None


class LatentSampler(ABC):
    config: AdapterConfig
    provenance: "Provenance"

    @abstractmethod
    def check_instruction(self, instruction: str) -> None: ...

    @abstractmethod
    def encode_image(self, image: Image.Image) -> "Tensor":
        """Return normalized latents, with a batch size of 1."""

    @abstractmethod
    def sample_latents(
        self, requests: Sequence[GenerationRequest], options: SamplingOptions
    ) -> "Iterator[Tensor]":
        """Yield batches for `decode_latents`, in the order of `requests`."""

    @abstractmethod
    def decode_latents(self, latents: "Tensor") -> list[Image.Image]: ...

    @property
    def has_adapter(self) -> bool:
        return bool(self.provenance["adapter_digest"])

    def create_interpreter(self, classify: Callable, options: SamplingOptions) -> Interpreter:
        return Interpreter(self.config, classify, options.cfg, self.has_adapter)

    def load_seed(
        self, source: ImageInput, mask: ImageInput | None, options: SamplingOptions
    ) -> Image.Image:
        """Return the preprocessed image that the VAE encodes."""
        config = get_encoding_config(self.config, options)
        size = config.get_seed_size(options.size or config.default_size)
        name = get_image_name(source, "seed") if mask is None else get_image_name(mask, "mask")
        mask_image = None if mask is None else load_garment_image(mask)
        return prepare_seed(load_garment_image(source), size, config.backdrop, mask_image, name)

"""Each baseline's architecture and losses, and the arguments of `python -m evaluation baseline`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from tyro.conf import Positional

from styleflow.cli.common import NO_PREFIX, Device, OutputPath, Overwrite
from styleflow.config.validation import FrozenModel
from styleflow.data.selection import DataSelection


@dataclass(frozen=True)
class BaselineSpec:
    side: int  # of the square images, in pixels
    has_skip_connections: bool
    reads_text: bool
    noise_channels: int  # concatenated to the bottleneck
    dropout_block_count: int  # from the bottleneck outwards
    has_patch_discriminator: bool  # otherwise, one logit for the image
    adversarial_loss: Literal["least squares", "cross-entropy"]
    adversarial_weight: float
    pixel_weight: float
    weight_decay: float


_PIX2PIXCM = BaselineSpec(
    side=64,
    has_skip_connections=True,
    reads_text=False,
    noise_channels=0,
    dropout_block_count=5,
    has_patch_discriminator=True,
    adversarial_loss="least squares",
    adversarial_weight=0.1,
    pixel_weight=10_000,
    weight_decay=0.01,
)
SPECS = {
    "pix2pixcm": _PIX2PIXCM,
    "mgcm": replace(
        _PIX2PIXCM, has_skip_connections=False, reads_text=True, has_patch_discriminator=False
    ),
    "geco": BaselineSpec(
        side=128,
        has_skip_connections=True,
        reads_text=True,
        noise_channels=1024,
        dropout_block_count=2,
        has_patch_discriminator=True,
        adversarial_loss="cross-entropy",
        adversarial_weight=1,
        pixel_weight=100,
        weight_decay=0,
    ),
}


class TrainingSettings(FrozenModel):
    """A resumed run must have the same values."""

    text_encoder: str = "laion/CLIP-ViT-B-32-laion2B-s34B-b79K"
    """For mgcm and geco: the directory or Hub id of a CLIP or SigLIP model."""
    width: PositiveInt = 64
    """Channels of the first layer. Time grows with its square; the originals have 64."""
    batch_size: PositiveInt = 64
    """Pairs per optimizer step."""
    learning_rate: PositiveFloat = 2e-4
    """Adam's learning rate, for both networks."""
    random_seed: NonNegativeInt = 42
    """Seeds the weights, the data order and the noise."""


@dataclass
class BaselineConfig:
    """Train a GAN baseline, and write its outputs for the test split. A rerun resumes.

    Score them with `python -m evaluation DATA --generated OUTPUT`.
    """

    name: Positional[Literal["pix2pixcm", "mgcm", "geco"]]
    """The baseline."""
    data: Positional[tuple[Path, ...]]
    """Directories in the benchmark layout, or tables of pairs."""
    output: OutputPath
    """Directory for the checkpoint, baseline.json and the images."""
    epochs: int = 60
    """Passes over the train split. The epoch with the lowest validation L1 error is used."""
    overwrite: Overwrite = False
    device: Device = None
    settings: Annotated[TrainingSettings, NO_PREFIX] = TrainingSettings()
    selection: Annotated[DataSelection, NO_PREFIX] = DataSelection()

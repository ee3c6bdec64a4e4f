"""The arguments of `python -m evaluation`. Field names are command-line flags."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import Field
from tyro.conf import Positional

from styleflow.cli.common import NO_PREFIX, ModelArgs, OutputPath, Overwrite
from styleflow.config.options import SamplingOptions
from styleflow.config.validation import FrozenModel
from styleflow.data.selection import DataSelection
from styleflow.text.instructions import DetailLevel

Metric = Literal["fid", "kid", "lpips", "clip", "catalog"]
Extra = Literal["empty", "blank", "shuffled", "base", "vae", "diversity", "copying"]


class ScoringConfig(FrozenModel):
    """Runs are comparable only if these values match."""

    split: Literal["train", "valid", "test"] = "test"
    """The dataset split to score."""
    protocol: Literal["styleflow", "authors"] = "styleflow"
    """authors follows the paper's code: the same noise in every batch, FID against all images,
    and no exclusion of training targets."""
    fid_reference: Literal["split", "targets", "photos"] | None = None
    """FID's real images: the split's targets, all targets, or all images. None uses --protocol."""
    fid_resize: Literal["torch-fidelity", "antialias"] = "torch-fidelity"
    """Resizing for FID and KID: the paper's, or torchmetrics' default, which is antialiased."""
    lpips_size: Annotated[int, Field(ge=32, le=2048)] = 256
    """Side length, in pixels, to which images are resized for LPIPS."""
    inception_weights: Path | None = None
    """A .safetensors file of InceptionV3, for FID and KID. None downloads it."""
    alexnet_weights: Path | None = None
    """A .safetensors file of torchvision's AlexNet, for LPIPS. None downloads it."""
    clip_weights: Path | None = None
    """A .safetensors file of open_clip's ViT-B-32, for CLIP-Score. None downloads it."""
    siglip: str = "google/siglip-base-patch16-224"
    """Directory or Hub id of the SigLIP model, for the catalog metrics."""

    def resolve_fid_reference(self) -> str:
        return self.fid_reference or ("photos" if self.protocol == "authors" else "split")


@dataclass
class EvaluationConfig:
    """Generate and score a split, into OUT/results.json and OUT/report.html. A rerun resumes.

    Other commands: baseline, compare, speed and study. Each has its own --help.
    """

    data: Positional[tuple[Path, ...]]
    """Directories in the benchmark layout, tables of pairs, or a training run's directory."""
    output: OutputPath
    """Directory for the generated images and the results."""
    overwrite: Overwrite = False
    generated: Path | None = None
    """Score the images that another method saved in this directory, instead of generating."""
    export_list: bool = False
    """Only write OUT/to-generate.csv: seeds, instructions and file names, for another method."""
    name: str | None = None
    """The method's name in tables. None uses the output directory's name."""
    levels: tuple[DetailLevel, ...] | None = None
    """Instruction detail levels to score. None selects every level that any pair has."""
    metrics: tuple[Metric, ...] = get_args(Metric)
    """catalog is MRR, Recall and nDCG of SigLIP retrieval. Colour error is always computed."""
    extras: tuple[Extra, ...] = get_args(Extra)
    """Ablations, reference rows and additional metrics. Pass the flag with no value for none."""
    ablation_levels: tuple[DetailLevel, ...] | None = None
    """Levels of the seed ablations. None selects low if it is scored, else the least detailed."""
    noise_seed: int = 0
    """Random seed. Each item's noise is derived from it and the item's id."""
    batch_size: int = 8
    """Images generated per batch."""
    selection: Annotated[DataSelection, NO_PREFIX] = DataSelection()
    model_args: Annotated[ModelArgs, NO_PREFIX] = field(default_factory=ModelArgs)
    sampling: Annotated[SamplingOptions, NO_PREFIX] = field(default_factory=SamplingOptions)
    scoring: Annotated[ScoringConfig, NO_PREFIX] = field(default_factory=ScoringConfig)

    @property
    def generates_images(self) -> bool:
        return not (self.generated or self.export_list)

"""The flags of `python -m evaluation speed`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

from tyro.conf import arg

from styleflow.cli.common import Overwrite
from styleflow.config.sizes import SIZE_MULTIPLE
from styleflow.errors import StyleFlowError

Suite = Literal["sampling", "klein", "host", "training", "mini", "features"]
Implementation = Literal["reference", "exact", "fast", "draft", "distilled"]
FeatureName = Literal[
    "cutout", "recolour", "fabric", "edit", "board", "score", "recommend", "outfit"
]


@dataclass
class SpeedConfig:
    """Time StyleFlow and its baselines, interleaved in one run."""

    output: Annotated[Path, arg(aliases=["-o"])] = Path("speed")
    """Output directory for speed.json, speed.md and speed.png."""
    overwrite: Overwrite = False
    suites: tuple[Suite, ...] = get_args(Suite)
    """The benchmark suites to run. host times the nodes against ComfyUI's stock nodes."""
    rounds: int = 3
    """Timed calls of each implementation, after one warmup call."""
    sides: tuple[int, ...] = (128, 224, 512, 1024)
    """Image side lengths in pixels, for the suites that run FLUX or klein."""
    batches: tuple[int, ...] = (1, 4)
    """Batch sizes, for the sampling, klein and host suites. The training suite uses the largest."""
    cpu_steps: int = 1
    """In the sampling and host suites on a CPU, the number of timed steps, of 20."""
    compile: bool = True
    """In the sampling and klein suites, use torch.compile, which needs a C++ compiler."""
    implementations: Annotated[tuple[Implementation, ...], arg(aliases=["--contenders"])] = (
        get_args(Implementation)
    )
    """What the sampling suite times besides the optimized baseline."""
    features: tuple[FeatureName, ...] = get_args(FeatureName)
    """What the features suite times."""
    other_mini: Path | None = None
    """A Mini file that the mini suite times beside the packaged one."""

    def validate_flags(self) -> None:
        if self.other_mini and not self.other_mini.is_file():
            raise StyleFlowError(f"--other-mini must be a file, got {self.other_mini}.")
        for flag, value in {"--rounds": self.rounds, "--cpu-steps": self.cpu_steps}.items():
            if value < 1:
                raise StyleFlowError(f"{flag} must be >= 1, got {value}.")
        if min(self.batches, default=0) < 1:
            raise StyleFlowError(f"--batches must be >= 1, got {list(self.batches)}.")
        if any(side < 1 or side % SIZE_MULTIPLE for side in self.sides):
            expected = f"positive multiples of {SIZE_MULTIPLE}"
            raise StyleFlowError(f"--sides must be {expected}, got {list(self.sides)}.")

"""`python -m styleflow edit`"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional

from ..config.options import SamplingOptions
from ..examples import resolve_example_path
from ..images.output import check_image_outputs, save_image
from ..metadata.instruction import read_description
from .common import NO_PREFIX, ModelArgs, OutputPath, Overwrite, parse_arguments


@dataclass
class EditArgs:
    """Change what differs between a garment's instruction and a new one, and keep the rest."""

    image: Positional[Path]
    """A generated PNG, or with --source any image of a garment."""
    instruction: Positional[str]
    """The whole result, such as "an olive pleated maxi skirt"."""
    output: OutputPath
    """Output image path."""
    source: str = ""
    """The garment as it is now. By default, the instruction that is stored in its PNG."""
    mask: Path | None = None
    """A mask that is white on the garment."""
    noise_seed: int = 0
    """Random seed. Another value gives another version of the change."""
    overwrite: Overwrite = False
    model_args: Annotated[ModelArgs, NO_PREFIX] = field(default_factory=ModelArgs)
    options: Annotated[SamplingOptions, NO_PREFIX] = field(default_factory=SamplingOptions)


def main(arguments: list[str]) -> None:
    args = parse_arguments(EditArgs, "styleflow edit", arguments)
    image, mask = resolve_example_path(args.image), args.mask and resolve_example_path(args.mask)
    read_description(image)  # rejects an invalid file before the model loads
    check_image_outputs([args.output], "edit", [image, mask], args.overwrite)
    result = args.model_args.load_pipeline().edit(
        image, args.instruction, args.source, args.noise_seed, mask=mask, **dict(args.options)
    )
    save_image(result, args.output, "edit")
    print(args.output)

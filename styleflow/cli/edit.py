"""`python -m styleflow edit`"""

from dataclasses import dataclass

from tyro.conf import Positional

from ..images.output import check_image_outputs, save_image
from ..metadata.instruction import read_description
from .common import InputPath, OutputPath, SamplingArgs, parse_arguments


@dataclass
class EditArgs(SamplingArgs):
    """Change what differs between a garment's instruction and a new one, and keep the rest."""

    image: Positional[InputPath]
    """A generated PNG, or with --source any image of a garment."""
    instruction: Positional[str]
    """The whole result, such as "an olive pleated maxi skirt"."""
    output: OutputPath
    """Output image path."""
    source: str = ""
    """The garment as it is now. By default, the instruction that is stored in its PNG."""
    mask: InputPath | None = None
    """A mask that is white on the garment."""
    noise_seed: int = 0
    """Random seed. Another value gives another version of the change."""


def main(arguments: list[str]) -> None:
    args = parse_arguments(EditArgs, "styleflow edit", arguments)
    read_description(args.image)  # rejects an invalid file before the model loads
    check_image_outputs([args.output], "edit", [args.image, args.mask], args.overwrite)
    pipeline, options = args.model_args.load_pipeline(), dict(args.options, mask=args.mask)
    result = pipeline.edit(args.image, args.instruction, args.source, args.noise_seed, **options)
    save_image(result, args.output, "edit")
    print(args.output)

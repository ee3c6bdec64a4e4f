"""`python -m styleflow again`"""

from dataclasses import dataclass, field, replace
from typing import Annotated

from tyro.conf import Positional

from ..images.output import check_image_outputs, save_image
from ..metadata.png import read_metadata
from ..tasks.grid_directory import GridDirectory
from .common import NO_PREFIX, InputPath, ModelArgs, OutputPath, Overwrite, parse_arguments


@dataclass
class AgainArgs:
    """Reproduce an image from the generation parameters, including strength, in its metadata."""

    image: Positional[InputPath]
    """A PNG that StyleFlow saved."""
    output: OutputPath
    """Output image path."""
    seed: InputPath | None = None
    """The seed image. Optional for an explore cell that is next to its seeds directory."""
    mask: InputPath | None = None
    """The seed's mask, if one was used."""
    overwrite: Overwrite = False
    model_args: Annotated[ModelArgs, NO_PREFIX] = field(default_factory=ModelArgs)


def main(arguments: list[str]) -> None:
    args = parse_arguments(AgainArgs, "styleflow again", arguments)
    metadata = read_metadata(args.image)
    saved_seed = GridDirectory(args.image.parent).get_seed_path(metadata.seed_digest)
    inputs = [args.image, args.seed, args.mask, saved_seed]
    check_image_outputs([args.output], "again", inputs, args.overwrite)
    pipeline = replace(args.model_args, strength=metadata.strength).load_pipeline()
    save_image(pipeline.again(args.image, args.seed, args.mask), args.output, "again")
    print(args.output)

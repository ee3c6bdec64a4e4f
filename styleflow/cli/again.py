"""`python -m styleflow again`"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional

from ..examples import resolve_example_path
from ..images.output import check_image_outputs, save_image
from ..metadata.png import read_metadata
from ..tasks.grid_directory import GridDirectory
from .common import NO_PREFIX, ModelArgs, OutputPath, Overwrite, parse_arguments


@dataclass
class AgainArgs:
    """Reproduce an image from the generation parameters, including strength, in its metadata."""

    image: Positional[Path]
    """A PNG that StyleFlow saved."""
    output: OutputPath
    """Output image path."""
    seed: Path | None = None
    """The seed image. Optional for an explore cell that is next to its seeds directory."""
    mask: Path | None = None
    """The seed's mask, if one was used."""
    overwrite: Overwrite = False
    model_args: Annotated[ModelArgs, NO_PREFIX] = field(default_factory=ModelArgs)


def main(arguments: list[str]) -> None:
    args = parse_arguments(AgainArgs, "styleflow again", arguments)
    image = resolve_example_path(args.image)
    seed, mask = (path and resolve_example_path(path) for path in (args.seed, args.mask))
    metadata = read_metadata(image)
    saved_seed = GridDirectory(image.parent).get_seed_path(metadata.seed_digest)
    check_image_outputs([args.output], "again", [image, seed, mask, saved_seed], args.overwrite)
    pipeline = replace(args.model_args, strength=metadata.strength).load_pipeline()
    save_image(pipeline.again(image, seed, mask), args.output, "again")
    print(args.output)

"""`python -m styleflow score`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from ..config.sizes import EMBEDDING_LOAD_SIDE
from ..examples import resolve_example_path
from ..images.io import load_image
from .catalog_options import open_catalog
from .common import Device, parse_arguments


@dataclass
class ScoreArgs:
    """Print the score and name of the products that go best with a garment, best first."""

    catalog: Path
    """A directory of product images, searched recursively."""
    image: Positional[Path | None] = None
    """The garment. Without it, the directory's best pairs are listed."""
    count: Annotated[int, arg(aliases=["-n"])] = 5
    """Number of products or pairs to list."""
    device: Device = None


def main(arguments: list[str]) -> None:
    args = parse_arguments(ScoreArgs, "styleflow score", arguments)
    image = args.image and load_image(resolve_example_path(args.image), EMBEDDING_LOAD_SIDE)
    catalog = open_catalog(args.catalog, args.device, is_paired=image is None)
    for matches in catalog.list_compatible(image, args.count):
        print(f"{matches[0].score:.4f}", *(match.name for match in matches), sep="\t")

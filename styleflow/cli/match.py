"""`python -m styleflow match`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from ..config.sizes import EMBEDDING_LOAD_SIDE
from ..examples import resolve_example_path
from ..images.io import load_image
from .common import Device, open_catalog, parse_arguments


@dataclass
class MatchArgs:
    """Print the similarity score and name of the products nearest to an image, best first."""

    image: Positional[Path]
    """The query image."""
    catalog: Path
    """A directory of product images, searched recursively."""
    count: Annotated[int, arg(aliases=["-n"])] = 5
    """Number of products to list."""
    device: Device = None


def main(arguments: list[str]) -> None:
    args = parse_arguments(MatchArgs, "styleflow match", arguments)
    image = load_image(resolve_example_path(args.image), EMBEDDING_LOAD_SIDE)
    for match in open_catalog(args.catalog, args.device).match(image, args.count):
        print(f"{match.score:.4f}\t{match.name}")

"""`python -m styleflow match`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from ..config.sizes import EMBEDDING_LOAD_SIDE
from ..examples import resolve_example_path
from ..images.io import load_image
from .catalog_options import Columns, RequiredCatalogPath, ScorePath, open_catalog
from .common import Device, parse_arguments


@dataclass
class MatchArgs:
    """Print the similarity score and name of the products nearest to an image, best first."""

    image: Positional[Path]
    """The query image."""
    catalog: RequiredCatalogPath
    count: Annotated[int, arg(aliases=["-n"])] = 5
    """Number of products to list."""
    close_only: bool = True
    """List only products of the image's kind and colour."""
    score: ScorePath = None
    columns: Columns = ()
    device: Device = None


def main(arguments: list[str]) -> None:
    args = parse_arguments(MatchArgs, "styleflow match", arguments)
    image = load_image(resolve_example_path(args.image), EMBEDDING_LOAD_SIDE)
    catalog = open_catalog(args.catalog, args.device, args.score, args.columns)
    from ..catalog import format_matches  # imports PyTorch, which would slow down --help

    matches = [m for m in catalog.match(image, args.count) if m.is_close or not args.close_only]
    print(format_matches([[match] for match in matches]))

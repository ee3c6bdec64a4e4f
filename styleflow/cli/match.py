"""`python -m styleflow match`"""

from dataclasses import dataclass
from typing import Annotated

from tyro.conf import Positional, arg

from ..config.sizes import EMBEDDING_LOAD_SIDE
from ..images.io import load_image
from .catalog_options import Columns, RequiredCatalogPath, ScorePath, open_catalog
from .common import Device, InputPath, parse_arguments


@dataclass
class MatchArgs:
    """Print the similarity score and name of the products nearest to an image, best first."""

    image: Positional[InputPath]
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
    load_image(args.image, EMBEDDING_LOAD_SIDE)  # rejects an invalid file before indexing
    catalog = open_catalog(args.catalog, args.device, args.score, args.columns)
    from ..catalog import format_matches  # imports PyTorch, which would slow down --help

    matches = catalog.match(args.image, args.count)
    print(format_matches([[match] for match in matches if match.is_close or not args.close_only]))

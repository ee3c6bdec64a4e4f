"""`python -m styleflow score`"""

from dataclasses import dataclass
from typing import Annotated

from tyro.conf import Positional, arg

from .catalog_options import Columns, RequiredCatalogPath, ScorePath, open_catalog
from .common import Device, parse_arguments


@dataclass
class ScoreArgs:
    """Print the score and name of the products that go best with a garment, best first."""

    catalog: RequiredCatalogPath
    image: Positional[str | None] = None
    """An image, or a product's id. Without it or --words, the best pairs are listed."""
    words: str = ""
    """List only products that fit these words, such as "tan ankle boots"."""
    count: Annotated[int, arg(aliases=["-n"])] = 5
    """Number of products or pairs to list."""
    score: ScorePath = None
    columns: Columns = ()
    device: Device = None


def main(arguments: list[str]) -> None:
    args = parse_arguments(ScoreArgs, "styleflow score", arguments)
    is_paired = not (args.image or args.words)
    catalog = open_catalog(args.catalog, args.device, args.score, args.columns, is_paired)
    from ..catalog import format_matches  # imports PyTorch, which would slow down --help

    garment = catalog.resolve_garment(args.image) if args.image else None
    print(format_matches(catalog.list_compatible(garment, args.count, args.words)))

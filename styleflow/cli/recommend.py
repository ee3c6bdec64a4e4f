"""`python -m styleflow recommend`"""

from dataclasses import dataclass
from typing import Annotated

from tyro.conf import Positional, arg

from ..board.document import check_board_output
from ..errors import StyleFlowError
from ..storage.outputs import check_outputs
from .catalog_options import Columns, RequiredCatalogPath, ScorePath, open_catalog
from .common import Device, OutputPath, Overwrite, parse_arguments, print_omissions, show_progress


@dataclass
class RecommendArgs:
    """Complete looks from a catalogue's products, with one piece for each position."""

    catalog: RequiredCatalogPath
    output: OutputPath
    """A .csv table, or a .pdf of boards."""
    garments: Positional[tuple[str, ...]] = ()
    """Product ids or images. Without them, every product."""
    count: Annotated[int, arg(aliases=["-n"])] = 3
    """Number of looks for each garment, up to 10."""
    score: ScorePath = None
    columns: Columns = ()
    device: Device = None
    overwrite: Overwrite = False


def main(arguments: list[str]) -> None:
    args = parse_arguments(RecommendArgs, "styleflow recommend", arguments)
    if (suffix := args.output.suffix.lower()) not in (".csv", ".pdf"):
        raise StyleFlowError(f"{args.output} has an unsupported suffix. Use .csv or .pdf.")
    from ..catalog.looks import check_look_count  # imports PyTorch, which would slow down --help
    from ..tasks import recommend

    check_look_count(args.count)
    inputs = [args.catalog, args.score, *args.garments]
    if suffix == ".pdf":
        check_board_output(args.output, inputs, args.overwrite)
    else:
        check_outputs([args.output], recommend.TABLE_KIND, inputs, args.overwrite)
    catalog = open_catalog(args.catalog, args.device, args.score, args.columns)
    garments = list(map(catalog.resolve_garment, args.garments)) or None
    with show_progress("Recommending") as on_progress:
        errors = recommend.save_looks(catalog, garments, args.count, args.output, on_progress)
    print_omissions(errors)
    print(args.output)

"""`python -m styleflow outfit`"""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from ..board.document import BoardSettings
from ..errors import StyleFlowError
from ..tasks.look_state import LookState
from ..tasks.outfit import OutfitRunner
from ..tasks.outfit_request import OutfitRequest
from .catalog_options import CatalogPath, Columns, open_catalog
from .common import (
    NO_PREFIX,
    BestOf,
    InputPath,
    ModelArgs,
    OutputPath,
    SamplingArgs,
    parse_arguments,
    print_omissions,
    show_progress,
)


@dataclass
class OutfitArgs(SamplingArgs):
    """Complete whole looks around one garment. Writes every piece, a board for each look and a PDF.

    A rerun with the same output generates only the pieces that have changed.
    """

    seed_image: Positional[InputPath]
    """An image of the garment to style."""
    output: OutputPath
    """Output directory."""
    pieces: Positional[tuple[str, ...]] = ()
    """Up to 7 instructions, image files or catalog:WORDS. Without instructions, the missing
    pieces are added."""
    count: Annotated[int | None, arg(aliases=["-n"])] = None
    """Number of looks. The default is 1, or the number in --state."""
    best_of: BestOf = 1
    redo: tuple[str, ...] = ()
    """Pieces to generate again, as LOOK:PIECE, such as 2:boots. The others stay."""
    export: tuple[int, ...] = ()
    """The numbers of the looks to put in the PDF. By default it has all of them."""
    complete: bool = True
    """Add the missing pieces when no piece is an instruction."""
    state: Path | None = None
    """A file that specifies each look's pieces, such as the output's looks.json after editing."""
    noise_seed: int = 0
    """Random seed of the first look."""
    mask: InputPath | None = None
    """A mask that is white on the seed's garment."""
    catalog: CatalogPath = None
    columns: Columns = ()
    finish: str | None = None
    """Re-render the generated pieces at 768x1024 with this FLUX.2 klein, such as klein."""
    settings: Annotated[BoardSettings, NO_PREFIX] = field(default_factory=BoardSettings)


def main(arguments: list[str]) -> None:
    args = parse_arguments(OutfitArgs, "styleflow outfit", arguments)
    request = OutfitRequest(
        args.seed_image,
        args.pieces,
        args.output,
        settings=args.settings,
        count=args.count,
        noise_seed=args.noise_seed,
        mask=args.mask,
        best_of=args.best_of,
        redo=args.redo,
        export=args.export,
        complete=args.complete,
        state=_read_state(args.state) if args.state else None,
        overwrite=args.overwrite,
    )
    request.check()
    device, score = args.model_args.device, args.model_args.score
    catalog = open_catalog(args.catalog, device, score, args.columns) if args.catalog else None
    finisher = ModelArgs(args.finish, device=device).load_pipeline() if args.finish else None
    generator = args.model_args.load_pipeline().create_cell_generator(args.options)
    finish = finisher.create_file_finisher() if finisher else None
    runner = OutfitRunner(request, generator, catalog, finish)
    with show_progress("Generating") as on_progress:
        result = runner.run(on_progress)
    for note in result.notes:
        print(note, file=sys.stderr)
    print_omissions(result.errors)
    for board, paths in zip(result.boards, result.pieces, strict=True):
        print(board, *paths, sep="\n  ")
    print(result.pdf)


def _read_state(path: Path) -> LookState:
    try:  # Windows editors add a byte-order mark
        return LookState.parse(path.read_text("utf-8-sig"), str(path))
    except (OSError, UnicodeError) as error:
        raise StyleFlowError(f"{path} cannot be read as UTF-8 ({error}). Check the file.") from None

"""`python -m styleflow board`"""

import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import UseAppendAction

from ..board.document import BoardSettings, check_board_output, create_board
from ..board.line_sheet import lay_out_line_sheet
from ..board.piece import PieceLoader
from ..board.table import read_piece_table
from ..errors import StyleFlowError
from .catalog_options import CatalogPath, open_catalog
from .common import NO_PREFIX, InputPath, OutputPath, Overwrite, parse_arguments, print_omissions


@dataclass
class BoardArgs:
    """Lay out garment images as they are worn, with one page for each look, or as a line sheet."""

    output: OutputPath
    """A PDF, or an image with the pages side by side."""
    look: UseAppendAction[list[list[InputPath]]] = field(default_factory=list)
    """The 1 to 8 images of one look, in any order. Repeat the flag for each look."""
    mask: UseAppendAction[list[tuple[InputPath, InputPath]]] = field(default_factory=list)
    """An image of a look, then a mask that is white on its garment. Repeat the flag for each."""
    table: Path | None = None
    """Instead of --look: a table with columns image, code, name, price, sizes, look and mask."""
    list_pieces: bool = True
    """End a table's board with pages that list its pieces."""
    columns: int = 4
    """Number of pages per row of an image."""
    catalog: CatalogPath = None
    overwrite: Overwrite = False
    settings: Annotated[BoardSettings, NO_PREFIX] = field(default_factory=BoardSettings)


def main(arguments: list[str]) -> None:
    args = parse_arguments(BoardArgs, "styleflow board", arguments)
    looks, masks = args.look, dict(args.mask)
    inputs = [*itertools.chain(*looks), *masks.values()]
    if args.table and inputs or not (args.table or looks):
        raise StyleFlowError("Pass either --look, or --table with its masks in a mask column.")
    table = args.table and read_piece_table(args.table)
    if table:
        inputs = [path for row in table.locations for path in (row.image, row.mask) if path]
    else:
        args.settings.assign_labels(looks)  # rejects invalid settings before the slow imports
        for path in itertools.filterfalse(Path.exists, inputs):
            raise StyleFlowError(f"{path}: no such file. Check the path.")
    check_board_output(args.output, [*inputs, args.table, args.catalog], args.overwrite)
    catalog = open_catalog(args.catalog, None) if args.catalog else None
    if catalog is not None:  # a table's images are known only now
        check_board_output(args.output, catalog.list_inputs(), args.overwrite)
    if table:
        board = lay_out_line_sheet(table, args.settings, PieceLoader(catalog), args.list_pieces)
    else:
        board = create_board(looks, catalog=catalog, masks=masks, **vars(args.settings))
    print_omissions(board.errors)
    board.save(args.output, args.columns)
    print(args.output)

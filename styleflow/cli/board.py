"""`python -m styleflow board`"""

import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import UseAppendAction

from ..board.document import BoardSettings, check_board_output, create_board
from ..examples import resolve_example_path
from .common import (
    NO_PREFIX,
    CatalogPath,
    OutputPath,
    Overwrite,
    open_catalog,
    parse_arguments,
    print_omissions,
)


@dataclass
class BoardArgs:
    """Lay out garment images as they are worn, with one page for each look."""

    look: UseAppendAction[list[list[Path]]]
    """The 1 to 8 images of one look, in any order. Repeat the flag for each look."""
    output: OutputPath
    """A PDF, or an image with the pages side by side."""
    columns: int = 4
    """Number of pages per row of an image."""
    catalog: CatalogPath = None
    overwrite: Overwrite = False
    settings: Annotated[BoardSettings, NO_PREFIX] = field(default_factory=BoardSettings)


def main(arguments: list[str]) -> None:
    args = parse_arguments(BoardArgs, "styleflow board", arguments)
    looks = [[resolve_example_path(path) for path in look] for look in args.look]
    args.settings.assign_labels(looks)  # rejects invalid settings before the slow imports
    check_board_output(args.output, [*itertools.chain(*looks), args.catalog], args.overwrite)
    catalog = open_catalog(args.catalog, None) if args.catalog else None
    board = create_board(looks, catalog=catalog, **vars(args.settings))
    print_omissions(board.errors)
    board.save(args.output, args.columns)
    print(args.output)

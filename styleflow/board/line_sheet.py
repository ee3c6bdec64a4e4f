"""Build a board from a table of pieces, with pages that list them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import StyleFlowError
from ..text.slots import find_slot
from .document import Board, BoardSettings, lay_out_board
from .page import PageFormat
from .piece import CONCEPT_MARK, Piece, PieceLoader
from .table import PieceTable, read_piece_table
from .tiles import Tile, lay_out_tiles

if TYPE_CHECKING:
    from ..catalog import Catalog

_TILE_SCALES = {"shoes": 0.45, "bag": 0.65, "accessory": 0.55}  # of the height of clothes


def create_line_sheet(
    table: str | os.PathLike[str],
    captions: Sequence[str] = (),
    *,
    title: str = "",
    page: PageFormat = "16:9",
    catalog: "Catalog | None" = None,
    list_pieces: bool = True,
) -> Board:
    """Return a page for each look of `table`, then pages that list its pieces."""
    settings = BoardSettings(title, tuple(captions), page=page)
    pieces = read_piece_table(Path(table))
    return lay_out_line_sheet(pieces, settings, PieceLoader(catalog), list_pieces)


def lay_out_line_sheet(
    table: PieceTable, settings: BoardSettings, loader: PieceLoader, list_pieces: bool
) -> Board:
    if settings.labels:
        raise StyleFlowError("labels: a table names its own pieces. Use its name column.")
    if not (table.looks or list_pieces):
        raise StyleFlowError("The table has no looks. Add a look column, or enable list_pieces.")
    settings = replace(settings, captions=settings.captions or tuple(table.looks))
    settings.check(len(table.looks) or 1, [1])
    pieces = {}
    for row, location in table.locations.items():
        slot = find_slot(row.category)
        label = "" if slot else row.name  # so that the category takes precedence
        if piece := loader.load(row.image, label, slot, row.mask, row.is_concept, location):
            piece = replace(piece, code=row.code, price=row.price, sizes=row.sizes)
            pieces[row] = replace(piece, label=row.name or piece.label)
    if len(pieces) < len(table.locations):  # a buyer would not notice that a product is missing
        raise StyleFlowError("\n".join(loader.errors))
    looks = [[pieces[row] for row in rows] for rows in table.looks.values()]
    board = lay_out_board(looks, settings, []) if looks else Board()
    board.errors = list(dict.fromkeys(table.omissions + loader.errors))
    if list_pieces:
        tiles = list(map(_create_tile, pieces.values()))
        board.pages += lay_out_tiles(tiles, settings.title or "Line sheet", settings.page)
    return board


def _create_tile(piece: Piece) -> Tile:
    badge = CONCEPT_MARK if piece.is_concept else ""
    scale = _TILE_SCALES.get(piece.slot, 1)
    return Tile(piece.cutout, piece.label, [piece.details], piece.colour, badge, piece.price, scale)

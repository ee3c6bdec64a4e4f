"""Outfit boards and line sheets: one page for each look, as an image or a PDF."""

from .document import MAX_LOOKS, Board, create_board, outfit_board
from .line_sheet import create_line_sheet

__all__ = ["MAX_LOOKS", "Board", "create_board", "create_line_sheet", "outfit_board"]

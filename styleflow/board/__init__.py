"""Outfit boards: one page for each look, as an image or a PDF."""

from .document import MAX_LOOKS, Board, create_board, outfit_board

__all__ = ["MAX_LOOKS", "Board", "create_board", "outfit_board"]

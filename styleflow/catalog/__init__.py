"""Nearest-neighbour search over a directory of product images."""

from .index import Catalog, Match

__all__ = ["Catalog", "Match"]

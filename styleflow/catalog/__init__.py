"""A shop's products: the nearest ones, the most compatible ones, and complete looks."""

from .catalog import Catalog, Match, format_matches
from .looks import Look, recommend_looks
from .products import Product

__all__ = ["Catalog", "Look", "Match", "Product", "format_matches", "recommend_looks"]

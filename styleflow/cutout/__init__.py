"""Separate a garment from its backdrop."""

from .garment import cut_out_garment, cut_out_product

__all__ = ["cut_out_garment", "cut_out_product"]

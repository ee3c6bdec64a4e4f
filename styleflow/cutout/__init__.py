"""Separate a garment from its backdrop."""

from .garment import cut_out_garment

__all__ = ["cut_out_garment"]

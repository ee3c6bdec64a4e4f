"""The previous location of `models.siglip`, until its importers have switched."""

from ..models.siglip import SIGLIP_MODEL_ID, SiglipEncoder

__all__ = ["SIGLIP_MODEL_ID", "SiglipEncoder"]

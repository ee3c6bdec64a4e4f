"""The catalogue and the garment scorer, which keep SigLIP loaded between runs."""

import functools

from comfy.model_management import text_encoder_device
from comfy.utils import ProgressBar

from ...styleflow.catalog import Catalog
from ...styleflow.scoring.compatibility import GarmentScorer
from .paths import resolve_path

_get_catalog = functools.lru_cache(1)(Catalog)
_get_scorer = functools.lru_cache(1)(GarmentScorer)


def open_catalog(name: str, socket: str) -> Catalog:
    catalog = _get_catalog(resolve_path(name, socket), text_encoder_device())
    catalog.refresh(ProgressBar(1).update_absolute)  # the callback raises on Cancel
    return catalog


def get_scorer() -> GarmentScorer:
    return _get_scorer(text_encoder_device())

"""The catalogue and the garment scorer, whose SigLIP ComfyUI loads and unloads."""

import functools
from pathlib import Path

import torch
from comfy import model_management
from comfy.model_patcher import ModelPatcher
from comfy.utils import ProgressBar

from ...styleflow.catalog import Catalog
from ...styleflow.models.siglip import SIGLIP_MODEL_ID, SiglipEncoder
from ...styleflow.scoring.compatibility import GarmentScorer
from .paths import resolve_path


class SiglipWeights(torch.nn.ModuleList):
    """A patcher assigns `device`, which is read-only on a transformers model."""


class _ManagedEncoder(SiglipEncoder):
    def __init__(self, device: torch.device) -> None:
        self.device, self.model_id = device, SIGLIP_MODEL_ID  # most graphs never load the weights

    @functools.cached_property
    def patcher(self) -> ModelPatcher:
        offload_device = model_management.text_encoder_offload_device()
        return ModelPatcher(SiglipWeights([self.model]), self.device, offload_device)

    def load_weights(self) -> None:
        # Its layers cannot cast their weights, so a partial load would fail.
        model_management.load_models_gpu([self.patcher], force_full_load=True)


_get_encoder = functools.lru_cache(1)(_ManagedEncoder)


@functools.lru_cache(1)
def _get_catalog(path: Path, device: torch.device) -> Catalog:
    catalog = Catalog(path, device)
    catalog.encoder = _get_encoder(device)
    return catalog


def open_catalog(name: str, socket: str, is_paired: bool = False) -> Catalog:
    catalog = _get_catalog(resolve_path(name, socket), model_management.text_encoder_device())
    catalog.refresh(ProgressBar(1).update_absolute, is_paired=is_paired)  # raises on Cancel
    return catalog


@functools.lru_cache(1)
def get_scorer() -> GarmentScorer:
    scorer = GarmentScorer(model_management.text_encoder_device())
    scorer.encoder = _get_encoder(scorer.device)
    return scorer

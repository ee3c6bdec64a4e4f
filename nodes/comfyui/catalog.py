"""The catalogue and the garment scorer, whose SigLIP ComfyUI loads and unloads."""

import copy
import functools

import torch
from comfy import model_management
from comfy.model_patcher import ModelPatcher
from comfy.utils import ProgressBar
from comfy_api.latest import io

from ...styleflow.catalog import Catalog
from ...styleflow.models.siglip import SIGLIP_MODEL_ID, SiglipEncoder
from ...styleflow.scoring.compatibility import GarmentScorer, load_head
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


_get_catalog = functools.lru_cache(1)(Catalog)


@functools.lru_cache(1)
def _get_shared_scorer(device: torch.device) -> GarmentScorer:
    scorer = GarmentScorer(device)
    scorer.encoder = _ManagedEncoder(device)
    return scorer


def define_score_input() -> io.Input:
    tooltip = (
        "A file from `trainer score`, in ComfyUI's input directory. Empty: the packaged score."
    )
    return io.String.Input("score", default="", optional=True, tooltip=tooltip)


def open_catalog(name: str, socket: str, score: str = "", is_paired: bool = False) -> Catalog:
    catalog = _get_catalog(resolve_path(name, socket))
    catalog.scorer = get_scorer(score)
    on_progress = ProgressBar(1).update_absolute  # raises on Cancel
    catalog.refresh(on_progress, is_paired=is_paired)
    return catalog


def get_scorer(score: str = "") -> GarmentScorer:
    """Every scorer shares the encoder and the cache of embeddings."""
    scorer = copy.copy(_get_shared_scorer(model_management.text_encoder_device()))
    scorer.head = load_head(resolve_path(score, "score") if score.strip() else None)
    return scorer

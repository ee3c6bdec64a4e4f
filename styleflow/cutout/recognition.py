"""Classify a segmented object with SigLIP, since SAM outlines objects of any kind."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from PIL import Image

from ..images.preprocessing import WHITE, prepare_seed
from ..models.siglip import SiglipEncoder

# Written by scripts/embed_object_labels.py.
LABELS_PATH = Path(__file__).parents[1] / "assets" / "object-labels.safetensors"
_LOGIT_SCALE = 100


def classify_objects(image: Image.Image, masks: Sequence[np.ndarray]) -> list[str]:
    """Return "garment", "pair" (such as a shoe), "jewellery" or "other" for each mask."""
    labels, kinds = safetensors.numpy.load(LABELS_PATH.read_bytes()), []
    for mask in masks:
        cutout = image.copy()
        cutout.putalpha(Image.fromarray(mask).convert("L").resize(image.size))
        [embedding] = (
            _load_encoder().embed_images([prepare_seed(cutout, (224, 224), WHITE)]).numpy()
        )
        logits = {
            kind: np.logaddexp.reduce(_LOGIT_SCALE * (texts @ embedding))
            for kind, texts in labels.items()
        }
        kinds.append(max(logits, key=logits.__getitem__))
    return kinds


@functools.cache
def _load_encoder() -> SiglipEncoder:
    return SiglipEncoder.get_shared(torch.device("cpu"))

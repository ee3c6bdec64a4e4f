"""Score how well two garments go together, and classify them, from their SigLIP embeddings."""

import functools
import json
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import dropout, gelu, normalize

from ..config.sizes import EMBEDDING_LOAD_SIDE
from ..images.io import load_image
from ..models.siglip import SIGLIP_MODEL_ID, SiglipEncoder
from ..storage.files import write_bytes
from ..storage.hashing import hash_pixels
from ..storage.lru_cache import LruCache
from ..text.slots import Slot, are_exclusive

HEAD_PATH = Path(__file__).parents[1] / "assets" / "compatibility.safetensors"
HEADER_KEY = "styleflow_compatibility"
SLOTS: tuple[Slot, ...] = typing.get_args(Slot)
_FORMAT_VERSION = 1


@dataclass
class CompatibilityHead:
    mean: Tensor  # [D], of the training embeddings
    hidden: Tensor  # [H, D]
    projection: Tensor  # [P, D + H], from the centred embedding and the hidden layer
    slot_weights: Tensor  # [len(SLOTS), D + 1], a linear classifier with its bias last

    @classmethod
    def load(cls, path: Path) -> "CompatibilityHead":
        tensors = safetensors.torch.load(path.read_bytes())
        return cls(**{name: tensor.float() for name, tensor in tensors.items()})

    def save(self, path: Path) -> None:
        tensors = {name: tensor.detach().half().contiguous() for name, tensor in vars(self).items()}
        header = {"format_version": _FORMAT_VERSION, "encoder": SIGLIP_MODEL_ID, "slots": SLOTS}
        write_bytes(path, safetensors.torch.save(tensors, {HEADER_KEY: json.dumps(header)}))

    def project(self, embeddings: Tensor, dropout_rate: float = 0) -> Tensor:
        """[N, D] -> [N, P] unit vectors, whose dot product is the score."""
        centred = embeddings - self.mean
        hidden = dropout(gelu(centred @ self.hidden.T), dropout_rate)
        return normalize(torch.cat([centred, hidden], 1) @ self.projection.T)

    def score(self, first: Tensor, second: Tensor) -> Tensor:
        """[N, D] and [M, D] -> [N, M], from -1 to 1. The score is symmetric."""
        return self.project(first) @ self.project(second).T

    def compute_slot_logits(self, embeddings: Tensor) -> Tensor:
        return compute_logits(embeddings, self.slot_weights)

    def rank_pairs(
        self, first: Tensor, second: Tensor | None, count: int
    ) -> list[tuple[int, int, float]]:
        """Return (row in `first`, row in `second`, score) of the best pairs that can be worn.

        If `second` is None, `first` is paired with itself.
        """
        others = first if second is None else second
        rows, columns = (self.compute_slot_logits(x).argmax(dim=1) for x in (first, others))
        is_wearable = torch.tensor([[not are_exclusive(a, b) for b in SLOTS] for a in SLOTS])
        is_candidate = is_wearable[rows][:, columns]
        if second is None:
            is_candidate = is_candidate.triu(1)
        scores = self.score(first, others).masked_fill(~is_candidate, -torch.inf).flatten()
        best = scores.topk(min(count, int(is_candidate.sum())))
        pairs = zip(best.indices.tolist(), best.values.tolist(), strict=True)
        return [(*divmod(index, len(others)), score) for index, score in pairs]


def compute_logits(embeddings: Tensor, weights: Tensor) -> Tensor:
    """Apply a linear classifier, [classes, D + 1], whose last column is its bias."""
    return embeddings @ weights[:, :-1].T + weights[:, -1]


@functools.cache
def get_packaged_head() -> CompatibilityHead:
    return CompatibilityHead.load(HEAD_PATH)


class GarmentScorer:
    """Applies the packaged head to images. It and SigLIP are loaded on first use."""

    def __init__(self, device: str | torch.device = "cpu") -> None:
        self.device = torch.device(device)
        self._embeddings: LruCache[Tensor] = LruCache(256)

    @functools.cached_property
    def encoder(self) -> SiglipEncoder:
        return SiglipEncoder.get_shared(self.device)

    def classify(self, image: Image.Image) -> Slot:
        return SLOTS[get_packaged_head().compute_slot_logits(self._embed([image])).argmax()]

    def select_best(self, candidates: Sequence[Image.Image], context: Sequence[Image.Image]) -> int:
        """Return the index of the candidate with the highest mean score against `context`."""
        if len(candidates) == 1:
            return 0
        scores = get_packaged_head().score(self._embed(candidates), self._embed(context))
        return int(scores.mean(dim=1).argmax())

    def _embed(self, images: Sequence[Image.Image]) -> Tensor:
        reduced = [load_image(image, EMBEDDING_LOAD_SIDE) for image in images]
        keys = list(map(hash_pixels, reduced))
        return torch.stack(
            self._embeddings.get_or_compute(keys, reduced, self.encoder.embed_images)
        )

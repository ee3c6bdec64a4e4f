"""Score how well two garments go together, and classify them, from their SigLIP embeddings."""

import functools
import json
import os
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import dropout, gelu, normalize

from ..adapter.serialization import read_header
from ..config.sizes import EMBEDDING_LOAD_SIDE
from ..errors import StyleFlowError
from ..images.io import load_image
from ..models.siglip import SIGLIP_MODEL_ID, SiglipEncoder
from ..storage.files import write_bytes
from ..storage.hashing import hash_file, hash_pixels
from ..storage.lru_cache import LruCache
from ..text.slots import Slot, are_exclusive
from .features import compute_features
from .kinds import KIND_SLOTS, KINDS

HEAD_PATH = Path(__file__).parents[1] / "assets" / "compatibility.safetensors"
HEADER_KEY, OUTPUT_KIND = "styleflow_compatibility", "score"
SLOTS: tuple[Slot, ...] = typing.get_args(Slot)
SLOT_INDICES = torch.tensor([SLOTS.index(slot) for slot in KIND_SLOTS.values()])  # of each kind
# Whether a look can have both of two kinds.
ARE_WEARABLE = torch.tensor(
    [[a != b and not are_exclusive(KIND_SLOTS[a], KIND_SLOTS[b]) for b in KINDS] for a in KINDS]
)
_HEADER = json.dumps({"format_version": 2, "encoder": SIGLIP_MODEL_ID, "kinds": KINDS})
_TENSOR_NAMES = ("mean", "hidden", "projection", "kind_weights")

ScoreFile = str | os.PathLike[str] | None


@dataclass
class CompatibilityHead:
    mean: Tensor  # [D], of the training embeddings
    hidden: Tensor  # [H, D]
    projection: Tensor  # [P, D + H], from the centred embedding and the hidden layer
    kind_weights: Tensor  # [len(KINDS), D + 1], a linear classifier with its bias last
    digest: str = ""  # of the file

    @classmethod
    def load(cls, path: Path) -> "CompatibilityHead":
        if read_header(path).get(HEADER_KEY) != _HEADER:
            raise StyleFlowError(
                f"{path} is not a compatibility score of this version of StyleFlow. "
                "Pass a file that its `python -m trainer score` wrote."
            )
        tensors = safetensors.torch.load(path.read_bytes())
        mean, hidden, projection, kind_weights = (tensors[name].float() for name in _TENSOR_NAMES)
        return cls(mean, hidden, projection, kind_weights, hash_file(path))

    def save(self, path: Path) -> None:
        tensors = {name: getattr(self, name).detach().half().contiguous() for name in _TENSOR_NAMES}
        content = safetensors.torch.save(tensors, {HEADER_KEY: _HEADER})
        write_bytes(path, content, OUTPUT_KIND)

    def project(self, features: Tensor, dropout_rate: float = 0) -> Tensor:
        """[N, D] -> [N, P] unit vectors, whose dot product is the score."""
        centred = features[:, : len(self.mean)] - self.mean
        hidden = dropout(gelu(centred @ self.hidden.T), dropout_rate)
        return normalize(torch.cat([centred, hidden], 1) @ self.projection.T)

    def score(self, first: Tensor, second: Tensor) -> Tensor:
        """[N, D] and [M, D] -> [N, M], from -1 to 1. The score is symmetric."""
        return self.project(first) @ self.project(second).T

    def classify(
        self, features: Tensor, options: Sequence[frozenset[str]] = (frozenset(),)
    ) -> Tensor:
        """Return [N] indices into KINDS. Each is one of its row's `options`, unless it has none."""
        get_mask = functools.cache(lambda kinds: [bool(kinds) and k not in kinds for k in KINDS])
        is_excluded = torch.tensor(list(map(get_mask, options)))
        logits = (
            features[:, : len(self.mean)] @ self.kind_weights[:, :-1].T + self.kind_weights[:, -1]
        )
        return logits.masked_fill(is_excluded, -torch.inf).argmax(dim=1)


@functools.cache
def get_packaged_head() -> CompatibilityHead:
    return CompatibilityHead.load(HEAD_PATH)


def load_head(score: ScoreFile) -> CompatibilityHead:
    return CompatibilityHead.load(Path(score)) if score else get_packaged_head()


class GarmentScorer:
    """Applies the head in the file `score`, or the packaged one. SigLIP is loaded on first use."""

    def __init__(self, device: str | torch.device = "cpu", score: ScoreFile = None) -> None:
        self.device, self.head = torch.device(device), load_head(score)
        self._features: LruCache[Tensor] = LruCache(256)

    @functools.cached_property
    def encoder(self) -> SiglipEncoder:
        return SiglipEncoder.get_shared(self.device)

    def classify(self, image: Image.Image) -> Slot:
        return KIND_SLOTS[KINDS[self.head.classify(self.get_features([image]))]]

    def score_candidates(
        self, candidates: Sequence[Image.Image], context: Sequence[Image.Image]
    ) -> list[float]:
        """Return each candidate's mean score against `context`."""
        scores = self.head.score(self.get_features(candidates), self.get_features(context))
        return scores.mean(dim=1).tolist()

    def select_best(self, candidates: Sequence[Image.Image], context: Sequence[Image.Image]) -> int:
        """Return the index of the candidate with the highest mean score against `context`."""
        scores = self.score_candidates(candidates, context) if len(candidates) > 1 else [0.0]
        return scores.index(max(scores))

    def get_features(self, images: Sequence[Image.Image]) -> Tensor:
        """Return [N, D] features. Those of recent images are cached."""
        reduced = [load_image(image, EMBEDDING_LOAD_SIDE) for image in images]
        rows = self._features.get_or_compute(
            list(map(hash_pixels, reduced)),
            reduced,
            lambda misses: list(compute_features(misses, self.encoder)),
        )
        return torch.stack(rows)

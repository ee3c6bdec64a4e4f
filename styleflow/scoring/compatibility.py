"""Compute two garments' compatibility score, and classify them, from their features."""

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
from .colour import COLOUR, EMBEDDING, compute_colour_distances
from .colour_names import FAMILIES, compute_swatch_logits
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
_TENSOR_NAMES = ("mean", "hidden", "projection", "kind_weights", "colour_weights", "palette")
_HEADER = json.dumps(
    {"format_version": 2, "encoder": SIGLIP_MODEL_ID, "kinds": KINDS, "colours": FAMILIES}
)
# The share of the score that compares colours, which no backdrop changes; and their tolerance.
_COLOUR_SHARE, _COLOUR_TEMPERATURE = 0.3, 1.5

ScoreFile = str | os.PathLike[str] | None


@dataclass
class CompatibilityHead:
    mean: Tensor  # [D], of the training embeddings
    hidden: Tensor  # [H, D]
    projection: Tensor  # [P, D + H], from the centred embedding and the hidden layer
    kind_weights: Tensor  # [len(KINDS), D + 1], a linear classifier with its bias last
    colour_weights: Tensor  # [len(FAMILIES), D + 1], likewise
    palette: Tensor  # [C, 4], a sample of the training colours
    digest: str = ""  # of the file

    @classmethod
    def load(cls, path: Path) -> "CompatibilityHead":
        is_score = read_header(path).get(HEADER_KEY) == _HEADER
        weights = safetensors.torch.load(path.read_bytes()) if is_score else {}
        if weights.keys() != set(_TENSOR_NAMES):
            raise StyleFlowError(
                f"{path} is not a compatibility score of this version of StyleFlow. "
                "Pass a file that its `python -m trainer score` wrote."
            )
        return cls(
            **{name: value.float() for name, value in weights.items()}, digest=hash_file(path)
        )

    def save(self, path: Path) -> None:
        tensors = {name: getattr(self, name).detach().half().contiguous() for name in _TENSOR_NAMES}
        content = safetensors.torch.save(tensors, {HEADER_KEY: _HEADER})
        write_bytes(path, content, OUTPUT_KIND)

    def project(self, features: Tensor) -> Tensor:
        """[N, D + 4] -> [N, P + C] unit vectors, whose dot product is the score."""
        styles = apply_network(features[:, EMBEDDING] - self.mean, self.hidden, self.projection)
        # These vectors are orthogonal unless two colours are near the same ones of the palette.
        distances = compute_colour_distances(features[:, COLOUR], self.palette)
        colours = normalize((-distances / _COLOUR_TEMPERATURE).softmax(dim=1))
        return torch.cat([(1 - _COLOUR_SHARE) ** 0.5 * styles, _COLOUR_SHARE**0.5 * colours], 1)

    def score(self, first: Tensor, second: Tensor) -> Tensor:
        """N and M rows of features -> [N, M], from -1 to 1. The score is symmetric."""
        return self.project(first) @ self.project(second).T

    def classify(
        self, features: Tensor, options: Sequence[frozenset[str]] = (frozenset(),)
    ) -> Tensor:
        """Return [N] indices into KINDS. Each is one of its row's `options`, unless it has none."""
        get_mask = functools.cache(lambda kinds: [bool(kinds) and k not in kinds for k in KINDS])
        is_excluded = torch.tensor(list(map(get_mask, options)))
        logits = _apply_classifier(features, self.kind_weights)
        return logits.masked_fill(is_excluded, -torch.inf).argmax(dim=1)

    def compute_family_logits(self, features: Tensor) -> Tensor:
        logits = _apply_classifier(features, self.colour_weights)
        return logits + compute_swatch_logits(features[:, COLOUR])


def apply_network(
    inputs: Tensor, hidden: Tensor, projection: Tensor, dropout_rate: float = 0
) -> Tensor:
    activations = dropout(gelu(inputs @ hidden.T), dropout_rate)
    return normalize(torch.cat([inputs, activations], dim=1) @ projection.T)


def _apply_classifier(features: Tensor, weights: Tensor) -> Tensor:
    return features[:, EMBEDDING] @ weights[:, :-1].T + weights[:, -1]


_load_packaged_head = functools.cache(lambda: CompatibilityHead.load(HEAD_PATH))


def load_head(score: ScoreFile) -> CompatibilityHead:
    return CompatibilityHead.load(Path(score)) if score else _load_packaged_head()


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
        compute = functools.partial(compute_features, encoder=self.encoder)
        keys = list(map(hash_pixels, reduced))
        return torch.stack(self._features.get_or_compute(keys, reduced, compute))

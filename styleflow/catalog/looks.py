"""Complete the look: choose one product for each position, scored over all the look's pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import StyleFlowError
from ..images.io import ImageInput
from ..scoring.compatibility import SLOT_INDICES, SLOTS
from ..scoring.kinds import KIND_SLOTS, KINDS, OTHER_KIND
from ..text.slots import Slot
from .catalog import Catalog, Garments
from .products import Product

MAX_LOOK_COUNT = 10
_SHORTLIST_SIZE, _MAX_BATCH_SIZE = 48, 256
_TOP, _BOTTOM, _DRESS = map(SLOTS.index, ("top", "bottom", "dress"))
# Subtracted from a candidate's mean score, for its use in the garment's earlier looks...
_REPEATED_STYLE_PENALTY, _REPEATED_KIND_PENALTY = 4.0, 0.06
# ...and in all looks: for each multiple of an even share of them, and for its squared share.
_USAGE_PENALTY, _SHARE_PENALTY = 0.02, 2.0


@dataclass(slots=True)
class Look:
    garment: ImageInput | Product
    position: Slot  # of `garment`
    pieces: dict[Slot, Product]
    score: float  # the mean over all pairs, including those with `garment`


def recommend_looks(
    catalog: Catalog, garments: Sequence[ImageInput | Product] | None = None, count: int = 3
) -> Iterator[list[Look]]:
    """Yield up to `count` distinct looks, best first, for each of `garments` or each product."""
    check_look_count(count)
    catalog.refresh_if_stale()
    seeds = catalog.garments if garments is None else catalog.describe_garments(garments)
    sources = catalog.products if garments is None else garments
    builder = _LookBuilder(catalog, count * len(sources))
    # Usage is counted between batches, so a batch is a small share of the looks.
    batch_size = max(1, min(_MAX_BATCH_SIZE, len(sources) // 64))
    for start in range(0, len(sources), batch_size):
        batch = seeds[start : start + batch_size]
        columns = batch.kinds.tolist(), *(x.tolist() for x in builder.build_looks(batch, count))
        for index, (kind, look_rows, scores) in enumerate(zip(*columns, strict=True), start):
            looks = []
            for rows, score in dict(zip(map(tuple, look_rows), scores, strict=True)).items():
                pieces = {SLOTS[i]: catalog.products[row] for i, row in enumerate(rows) if row >= 0}
                if pieces and KINDS[kind] != OTHER_KIND:
                    looks.append(Look(sources[index], KIND_SLOTS[KINDS[kind]], pieces, score))
            yield sorted(looks, key=lambda look: -look.score)


def check_look_count(count: int) -> None:
    if not 1 <= count <= MAX_LOOK_COUNT:
        raise StyleFlowError(f"count must be from 1 to {MAX_LOOK_COUNT}, got {count}.")


class _LookBuilder:
    def __init__(self, catalog: Catalog, total_look_count: int) -> None:
        self._products, self._total_look_count = catalog.garments, total_look_count
        slots = SLOT_INDICES[self._products.kinds].masked_fill(~catalog.is_available, -1)
        self._rows = {slot: (slots == slot).nonzero()[:, 0] for slot in slots.unique().tolist()}
        self._rows.pop(-1, None)
        self._pools = {slot: self._products[rows] for slot, rows in self._rows.items()}
        self._usage = torch.zeros(len(slots))

    def build_looks(self, seeds: Garments, count: int) -> tuple[Tensor, Tensor]:
        """Return the [B, count, slots] product rows, -1 where unfilled, and [B, count] scores."""
        shortlists = {slot: self._create_shortlist(seeds, slot) for slot in self._rows}
        candidates = {slot: self._products[rows] for slot, (rows, _) in shortlists.items()}
        looks = torch.full((len(seeds.kinds), count, len(SLOTS)), -1)
        scores = torch.zeros(looks.shape[:2])
        for index in range(count):
            is_required = self._select_slots(SLOT_INDICES[seeds.kinds], index)
            # Each slot's vector, or zeros, and then the seed's.
            vectors = torch.zeros(len(looks), len(SLOTS) + 1, seeds.vectors.shape[1])
            vectors[:, -1] = seeds.vectors
            for slot in 2 * list(self._rows):  # the second pass sees all the other pieces
                (rows, penalties), options = shortlists[slot], candidates[slot]
                vectors[:, slot] = 0
                context = vectors.sum(dim=1) / vectors.any(dim=2).sum(dim=1, keepdim=True)
                gains = (options.vectors * context[:, None]).sum(dim=2) - penalties
                earlier = self._products[earlier_rows := looks[:, None, :index, slot]]
                for labels, earlier_labels, penalty in (
                    (options.styles, earlier.styles, _REPEATED_STYLE_PENALTY),
                    (options.kinds, earlier.kinds, _REPEATED_KIND_PENALTY),
                    (rows, earlier_rows, _REPEATED_STYLE_PENALTY),
                ):
                    is_repeated = (labels[..., None] == earlier_labels) & (earlier_rows >= 0)
                    gains -= penalty * is_repeated.sum(dim=2)
                best_gains, choices = gains.max(dim=1, keepdim=True)
                is_filled = is_required[:, slot] & best_gains[:, 0].isfinite()
                chosen = looks[:, index, slot] = rows.gather(1, choices)[:, 0].where(is_filled, -1)
                vectors[:, slot] = self._products.vectors[chosen] * is_filled[:, None]
            size = vectors.any(dim=2).sum(dim=1)
            # The squared sum of unit vectors is their number, plus twice each pair's score.
            scores[:, index] = (vectors.sum(dim=1).square().sum(dim=1) - size) / (size**2 - size)
        self._usage += looks[looks >= 0].bincount(minlength=len(self._usage))
        return looks, scores

    def _create_shortlist(self, seeds: Garments, slot: int) -> tuple[Tensor, Tensor]:
        """Return [B, K] rows and their penalties, which are infinite for a seed's colourways."""
        rows, pool = self._rows[slot], self._pools[slot]
        shares = self._usage[rows] / self._total_look_count
        penalties = _USAGE_PENALTY * shares * len(rows) + _SHARE_PENALTY * shares**2
        scores = torch.addmm(-penalties, seeds.vectors, pool.vectors.T)
        best = scores.topk(min(_SHORTLIST_SIZE, len(rows))).indices
        is_colourway = pool.styles[best] == seeds.styles[:, None]
        return rows[best], penalties[best].masked_fill(is_colourway, torch.inf)

    def _select_slots(self, seed_slots: Tensor, look_index: int) -> Tensor:
        """Return [B, slots] flags. If the seed allows either, every second look has a dress."""
        has_separates = _TOP in self._rows and _BOTTOM in self._rows
        prefers_dress = _DRESS in self._rows and (look_index % 2 == 1 or not has_separates)
        is_separate = (seed_slots == _TOP) | (seed_slots == _BOTTOM)
        has_dress = (seed_slots == _DRESS) | (~is_separate & prefers_dress)
        is_required = torch.arange(len(SLOTS)) != seed_slots[:, None]
        is_required[:, _DRESS] &= has_dress
        is_required[:, [_TOP, _BOTTOM]] &= ~has_dress[:, None]
        return is_required

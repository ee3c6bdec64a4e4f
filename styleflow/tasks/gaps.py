"""Generate the staples that a catalogue lacks, and rank them by the products that they suit."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from ..batching import ProgressCallback
from ..board import Board
from ..board.bitmap import CompressedImage
from ..board.tiles import Tile, lay_out_tiles
from ..catalog import Catalog, Match, Product
from ..errors import StyleFlowError
from ..images.io import load_image
from ..scoring.colour_names import score_colour_name
from ..scoring.compatibility import ARE_WEARABLE, SLOT_INDICES
from ..scoring.kinds import KINDS, find_kinds
from ..storage.tables import write_rows
from .recommend import get_drawable_text

TABLE_KIND = "gaps"
_COLOURS = ("black", "white", "beige", "grey", "navy", "brown", "red", "green")
_NOUNS = "t-shirt,shirt,sweater,trousers,skirt,dress,blazer,coat,ankle boots,sandals,bag".split(",")
STAPLES = (*map(" ".join, itertools.product(_COLOURS, _NOUNS)), "blue jeans", "white sneakers")
_ATTEMPT_COUNT = 2
_SUITED_QUANTILE = 0.8  # of the scores of all the pieces for one position
_SHOWN_PRODUCT_COUNT, _LISTED_PRODUCT_COUNT = 6, 100


@dataclass
class Gap:
    words: str
    image_path: Path
    products: list[Product]  # those that it suits, best first
    share: float  # of the products that can be worn with it
    nearest: Match


def generate_candidates(
    generate_image: Callable[[Path, str, int], Path],
    catalog: Catalog,
    staples: Sequence[str] = STAPLES,
    on_progress: ProgressCallback = lambda *_: None,
) -> dict[str, Path]:
    """Call `generate_image(seed, words, noise_seed)` for each staple that `catalog` lacks."""
    catalog.refresh_if_stale()
    missing = [words for words in staples if not catalog.match_words(words).any()]
    garments, candidates = catalog.garments, {}
    # The most typical product that can be worn with a staple is its seed.
    typicality = garments.vectors @ garments.vectors.mean(dim=0)
    for index, words in enumerate(missing):
        is_partner = ARE_WEARABLE[_get_kind(words), garments.kinds] & catalog.is_available
        seed = catalog.products[typicality.masked_fill(~is_partner, -torch.inf).argmax()].path
        for noise_seed in range(_ATTEMPT_COUNT if is_partner.any() else 0):
            if _shows_words(catalog, path := generate_image(seed, words, noise_seed), words):
                candidates[words] = path
                break
        on_progress(index + 1, len(missing))
    return candidates


def rank_gaps(catalog: Catalog, candidates: dict[str, Path]) -> list[Gap]:
    """Return the candidates that have nothing close, by their demand and the products they suit.

    A candidate suits a product if it scores in the top fifth of all the pieces for its position.
    """
    products, gaps = catalog.garments, []
    vectors = catalog.describe_garments(list(candidates.values())).vectors
    slots = SLOT_INDICES[list(map(_get_kind, candidates))]
    thresholds = {}
    for slot in slots.unique().tolist():
        rivals = products.vectors[SLOT_INDICES[products.kinds] == slot]
        rivals = torch.cat([rivals[:: 1 + len(rivals) // 200], vectors[slots == slot]])
        rank = 1 + int(_SUITED_QUANTILE * len(rivals))
        thresholds[slot] = (products.vectors @ rivals.T).kthvalue(rank).values - 1e-6
    for (words, path), vector, slot in zip(candidates.items(), vectors, slots, strict=True):
        is_partner = ARE_WEARABLE[_get_kind(words), products.kinds] & catalog.is_available
        scores, rows = (products.vectors @ vector).sort(descending=True)
        rows = rows[(scores >= thresholds[int(slot)][rows]) & is_partner[rows]]
        [nearest] = catalog.match(path, 1, words)
        if len(rows) and not nearest.is_close:
            suited = [catalog.products[row] for row in rows.tolist()]
            gaps.append(Gap(words, path, suited, len(rows) / int(is_partner.sum()), nearest))
    return sorted(gaps, key=lambda gap: -gap.share * _estimate_demand(catalog, gap.words))


def save_gaps(gaps: Sequence[Gap], pdf_path: Path, table_path: Path) -> None:
    if not gaps:
        raise StyleFlowError(
            "No gap was found: each candidate is in the range, suits no product, or was misdrawn. "
            "Name other candidates."
        )
    pages, rows = [], []
    for rank, gap in enumerate(gaps, 1):
        title = f"{rank}. {gap.words.capitalize()}: suits {len(gap.products):,} products"
        pages += lay_out_tiles(list(_create_tiles(gap)), title)
        rows.append(
            {
                "rank": rank,
                "words": gap.words,
                "image": gap.image_path,
                "product_count": len(gap.products),
                "share": round(gap.share, 3),
                "product_ids": "; ".join(p.id for p in gap.products[:_LISTED_PRODUCT_COUNT]),
                "nearest_id": gap.nearest.id,
                "nearest_name": gap.nearest.name,
            }
        )
    Board(pages).save(pdf_path)
    write_rows(table_path, list(rows[0]), rows, TABLE_KIND)


def _estimate_demand(catalog: Catalog, words: str) -> int:
    """A range that has many shirts, and much in white, is expected to have a white shirt."""
    kind_count = int((catalog.garments.kinds == _get_kind(words)).sum())
    return (1 + kind_count) * (1 + int((catalog.score_colour(words) >= 0).sum()))


def _get_kind(words: str) -> int:
    return min(map(KINDS.index, find_kinds(words)))


def _shows_words(catalog: Catalog, path: Path, words: str) -> bool:
    features, scorer = catalog.scorer.get_features([load_image(path)]), catalog.scorer
    has_slot = SLOT_INDICES[scorer.head.classify(features)] == SLOT_INDICES[_get_kind(words)]
    logits = scorer.head.compute_family_logits(features)
    margin = score_colour_name(logits, words, lambda: features, scorer.encoder)
    return bool(has_slot & (margin >= 0))


def _create_tiles(gap: Gap) -> Iterator[Tile]:
    concept = CompressedImage.encode(load_image(gap.image_path))
    yield Tile(concept, gap.words.capitalize(), badge="CONCEPT")
    products = [gap.nearest.product, *gap.products[:_SHOWN_PRODUCT_COUNT]]
    for index, product in enumerate(products):
        image = CompressedImage.encode(load_image(product.path, 512))
        name, code = map(get_drawable_text, (product.name, product.id))
        badge = "COMPLETES" if index else "NEAREST IN RANGE"
        yield Tile(image, name, [code if code != name else ""], badge=badge)

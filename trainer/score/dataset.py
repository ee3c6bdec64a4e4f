"""Embed the products of a shop's outfits, and hold out a tenth of their styles."""

import itertools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from styleflow.batching import ProgressCallback
from styleflow.catalog.index import ImageIndex
from styleflow.data.columns import open_source_tables
from styleflow.data.outfits import Product, read_outfits
from styleflow.errors import StyleFlowError, format_omissions
from styleflow.scoring.colour_names import find_family
from styleflow.scoring.compatibility import ARE_WEARABLE, GarmentScorer
from styleflow.scoring.kinds import KINDS, OTHER_KIND, find_product_kinds
from styleflow.text.colours import find_garment_colour

_STYLE_FIELDS = ("group", "name", "image")  # the first that is filled identifies a design


@dataclass
class OutfitDataset:
    features: Tensor  # [N, D + 4]
    kinds: Tensor  # [N], indices into KINDS
    colour_families: Tensor  # [N], indices into FAMILIES, or NO_FAMILY
    groups: Tensor  # [N], equal for products of one category and season
    styles: Tensor  # [N], equal for the colourways of one design
    outfits: list[list[int]]  # rows
    is_held_out: Tensor  # [N]
    images: Sequence[str] = ()

    def list_training_pairs(self) -> Tensor:
        """Return the [P, 2] rows that share an outfit and can be worn together, in both orders."""
        unique = {pair for outfit in self.outfits for pair in itertools.permutations(outfit, 2)}
        pairs = torch.tensor(sorted(unique), dtype=torch.long).view(-1, 2)
        is_excluded = self.is_held_out | (self.kinds == KINDS.index(OTHER_KIND))
        return pairs[ARE_WEARABLE[*self.kinds[pairs].T] & ~is_excluded[pairs].any(dim=1)]


def load_dataset(
    paths: Sequence[Path],
    columns: Sequence[str],
    scorer: GarmentScorer,
    notes: list[str],
    on_progress: ProgressCallback,
) -> OutfitDataset:
    tables = open_source_tables(paths, columns, notes)
    outfits = [*itertools.chain(*read_outfits(tables, notes, keep_cells=True).values())]
    products = {p.fields["image"]: p for outfit in outfits for p in outfit if p.fields["image"]}
    if all(_find_kind(product) == OTHER_KIND for product in products.values()):
        raise StyleFlowError(
            f"{paths[0]} has no outfit of garments. Pass a table with the columns outfit, image "
            "and category, whose categories are English nouns such as skirt or boots."
        )
    index = ImageIndex(paths[0])
    index.update(products, scorer, on_progress)
    notes += format_omissions(index.errors.values())
    index_rows = index.get_rows()
    rows = {image: row for row, image in enumerate(filter(index_rows.__contains__, products))}
    kept = [products[image] for image in rows]
    if others := sorted({p.category for p in kept if _find_kind(p) == OTHER_KIND}):
        notes.append(f"Never recommended, since they name no piece of a look: {', '.join(others)}.")
    styles = _hash_texts([next(filter(None, map(p.fields.get, _STYLE_FIELDS))) for p in kept])
    colours = [find_garment_colour(*map(p.fields.get, ("colour", "name"))) for p in kept]
    images = [dict.fromkeys(product.fields["image"] for product in outfit) for outfit in outfits]
    return OutfitDataset(
        index.features[[index_rows[image] for image in rows]],
        torch.tensor([KINDS.index(_find_kind(product)) for product in kept], dtype=torch.long),
        torch.tensor(list(map(find_family, colours))),
        _hash_texts([f"{p.category}/{_get_cell(p, 'season')}" for p in kept]),
        styles,
        [[rows[image] for image in outfit if image in rows] for outfit in images],
        styles % 10 == 0,
        list(rows),
    )


def _find_kind(product: Product) -> str:
    """A broad category, such as footwear, is labelled with its first kind."""
    kinds = find_product_kinds(product.category, product.fields.get("name", ""))
    return min(kinds, key=KINDS.index, default=OTHER_KIND)


def _get_cell(product: Product, header: str) -> str:
    return next((cell for key, cell in product.unused_cells.items() if key.lower() == header), "")


def _hash_texts(texts: Sequence[str]) -> Tensor:
    return torch.tensor([zlib.crc32(text.encode(errors="replace")) for text in texts])

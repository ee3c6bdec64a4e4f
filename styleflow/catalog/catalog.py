"""A catalogue's products, and the queries for the nearest and the most compatible ones."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from ..batching import ProgressCallback
from ..config.sizes import EMBEDDING_LOAD_SIDE
from ..errors import StyleFlowError
from ..examples import resolve_example_path
from ..images.io import ImageInput, load_image
from ..metadata.instruction import read_stored_instruction
from ..scoring import colour
from ..scoring.colour_names import FAMILIES, find_family, score_colour_name
from ..scoring.compatibility import ARE_WEARABLE, SLOT_INDICES, SLOTS, GarmentScorer, ScoreFile
from ..scoring.kinds import KINDS, OTHER_KIND, find_kinds
from ..text.colours import COLOUR_PATTERN, find_garment_colour
from ..text.instructions import get_garment_phrase
from ..text.slots import Slot
from .index import FileStat, ImageIndex, stat_file
from .products import Product, read_products

MAX_PRODUCTS, MAX_PAIRED_PRODUCTS = 1_000_000, 5_000
NOTHING_CLOSE = "nothing close"
_TEXT_MARGIN = 0.02  # by which a product's cosine to the words may be below the best product's
_MAX_NAME_MARGIN, _NAME_WEIGHT = 5, 0.05  # of a colour name's margin, in `match`'s order
_LABEL_LOGIT = 8  # of the colour in a product's text, which may be a design's name such as Rose


@dataclass(frozen=True)
class Match:
    product: Product
    score: float  # a cosine; from `match`, 1 for a near-duplicate, even if mirrored
    is_close: bool = True  # from `match`, whether it has the query's kind and colour

    id = property(lambda self: self.product.id)
    name = property(lambda self: self.product.name)
    label = property(lambda self: self.product.label)
    path = property(lambda self: self.product.path)


@dataclass
class Garments:
    """One row for each product or query image."""

    vectors: Tensor  # [N, P], whose dot product is the score
    kinds: Tensor  # [N], indices into KINDS
    styles: Tensor  # [N], equal for colourways; -1 for an image that is not in the catalogue

    def __getitem__(self, rows: Tensor | slice | list[int]) -> "Garments":
        return Garments(self.vectors[rows], self.kinds[rows], self.styles[rows])


class Catalog:
    """The products of `folder`, a directory of images or a table. Only new images are embedded.

    `score` is a file from `trainer score`. `columns` maps a table's headers, as FIELD=HEADER.
    """

    garments: Garments  # like `products`, set by `refresh`

    def __init__(
        self,
        folder: str | os.PathLike[str],
        device: str | torch.device = "cpu",
        cache_directory: str | os.PathLike[str] | None = None,
        *,
        score: ScoreFile = None,
        columns: Sequence[str] = (),
    ) -> None:
        self.path, self.columns, self.device = Path(folder), columns, torch.device(device)
        self.scorer = GarmentScorer(device, score)
        self.index = ImageIndex(self.path, cache_directory)
        self.products: list[Product] = []
        self.errors: list[str] = []  # one message for each product that the last `refresh` skipped
        self._rows_by_id: dict[str, int] = {}
        self._source_stat: FileStat | None = None  # at the last `refresh`

    def __len__(self) -> int:
        return len(self.products or self.index.files)

    def refresh(
        self, on_progress: ProgressCallback = lambda *_: None, *, is_paired: bool = False
    ) -> int:
        """Synchronize the index with the products. Return the number of images embedded.

        `is_paired` applies the limit of `rank_pairs`.
        """
        self.errors, self._source_stat, stat = [], None, stat_file(self.path)
        products = read_products(self.path, self.columns, self.errors)
        if len(products) > (limit := MAX_PAIRED_PRODUCTS if is_paired else MAX_PRODUCTS):
            remedy = "paired. Pass one garment to score" if is_paired else "indexed. Split it"
            raise StyleFlowError(
                f"{self.path} has {len(products):,} products, and at most {limit:,} can be "
                f"{remedy}."
            )
        index = self.index
        count = index.update((p.image for p in products), self.scorer, on_progress)
        index_rows = index.get_rows()
        for product in products:
            if error := index.errors.get(product.image):
                self.errors.append(f"{product.id}: {error}" if self.path.is_file() else error)
        self.products = [product for product in products if product.image in index_rows]
        if not self.products:
            cause = self.errors[-1] if self.errors else "Add a row for each product."
            raise StyleFlowError(f"{self.path} has no readable image. {cause}")
        self._index_rows = torch.tensor([index_rows[product.image] for product in self.products])
        self._rows_by_id = {product.id: row for row, product in enumerate(self.products)}
        features, head = index.features[self._index_rows], self.scorer.head
        style_rows: dict[str, int] = {}
        self.garments = Garments(
            torch.cat(list(map(head.project, features.split(8192)))),
            head.classify(features, [product.kinds for product in self.products]),
            torch.tensor([style_rows.setdefault(p.style, i) for i, p in enumerate(self.products)]),
        )
        families = torch.tensor([find_family(product.colour) for product in self.products])
        self._family_logits = head.compute_family_logits(features)
        self._family_logits += _LABEL_LOGIT * (families[:, None] == torch.arange(len(FAMILIES)))
        self.is_available = torch.tensor([product.is_in_stock for product in self.products])
        self.is_available &= self.garments.kinds != KINDS.index(OTHER_KIND)
        self._source_stat = stat
        return count

    def refresh_if_stale(self) -> None:
        if self._source_stat is None or self._source_stat != stat_file(self.path):
            self.refresh()

    def list_inputs(self) -> list[Path]:
        """Return the paths that an output must not replace."""
        return [self.path, *(product.path for product in self.products)]

    def get_product(self, product_id: str) -> Product:
        self.refresh_if_stale()
        if product_id not in self._rows_by_id:
            raise StyleFlowError(f'{self.path} has no product "{product_id}". Check the id.')
        return self.products[self._rows_by_id[product_id]]

    def resolve_garment(self, text: str) -> Product | Path:
        """Return the image file at the path `text`, or else the product with that id."""
        self.refresh_if_stale()
        path = resolve_example_path(Path(text))
        if os.path.isfile(path):
            return path
        if text not in self._rows_by_id:
            raise StyleFlowError(f'"{text}" is neither an image file nor an id in {self.path}.')
        return self.get_product(text)

    def match(self, photo: ImageInput, count: int = 5, words: str = "") -> list[Match]:
        """Return the `count` products nearest to `photo`: its kind and colour first, then its kind.

        `words`, or else the instruction that generated it, may name its kind and colour, which are
        otherwise measured.
        """
        image = load_image(photo, EMBEDDING_LOAD_SIDE)
        words = words or get_garment_phrase(read_stored_instruction(photo))

        def rank_products() -> list[Match]:
            features = self.scorer.get_features([image])
            scores = self._compute_cosines(features[0, colour.EMBEDDING])
            kind = self.scorer.head.classify(features, [find_kinds(words)])
            # Blur can move an embedding past similar products, so duplicates are found by pixels.
            if rows := self._find_duplicate_rows(image):
                scores[rows], kind = 1, self.garments.kinds[rows[0]]
            has_kind = (self.garments.kinds == kind) | (scores >= 1)
            if COLOUR_PATTERN.search(words):  # a name separates navy from black, and spans shades
                margins = self.score_colour(words).clamp(max=_MAX_NAME_MARGIN)
                has_colour, keys = margins >= 0, scores + _NAME_WEIGHT * margins
            else:
                colours = (rows[:, colour.COLOUR] for rows in (features, self.index.features))
                distances = colour.compute_colour_distances(*colours)[0, self._index_rows]
                has_colour, keys = distances <= colour.MAX_COLOUR_DISTANCE, scores
            is_close = has_kind & has_colour | (scores >= 1)
            keys = keys + 10 * (1 * has_kind + is_close + (scores >= 1))
            return [
                Match(self.products[row], min(float(scores[row]), 1), bool(is_close[row]))
                for row in keys.topk(min(count, len(keys))).indices
            ]

        return self._query_current_files(rank_products, count)

    def find_nearest(self, image: ImageInput, words: str = "") -> Match | None:
        """Return the nearest product of the same kind and colour, or None."""
        [match] = self.match(image, 1, words)
        return match if match.is_close else None

    def score(self, image: ImageInput, count: int = 5) -> list[Match]:
        """Return the `count` products that go best with `image` and can be worn with it."""
        return self.suggest([image], count=count)

    def suggest(
        self,
        look: Sequence[ImageInput | Product],
        position: Slot | None = None,
        words: str = "",
        count: int = 5,
    ) -> list[Match]:
        """Return the `count` available products that go best with all the pieces of `look`.

        They are worn at `position`, and fit `words`. If neither names a garment, they are any that
        can be worn with `look`. For an empty `look`, the score is the cosine to `words`.
        """
        if words.strip().lower() in SLOTS[3:] + SLOTS[:2]:  # "dress" names a kind
            position, words = SLOTS[SLOTS.index(words.strip().lower())], ""

        def rank_products() -> list[Match]:
            kinds, scores = self.garments.kinds, torch.zeros(len(self))
            is_allowed = self.is_available & (self.match_words(words) if words else True)
            if position:
                is_allowed &= SLOT_INDICES[kinds] == SLOTS.index(position)
            if look:
                pieces = self.describe_garments(look)
                is_allowed &= ~torch.isin(self.garments.styles, pieces.styles)
                if not position and not find_kinds(words):
                    is_allowed &= ARE_WEARABLE[pieces.kinds].all(dim=0)[kinds]
                scores = self.garments.vectors @ pieces.vectors.mean(dim=0)
            if words.strip() and is_allowed.any():
                cosines = self._compute_cosines(self.scorer.encoder.embed_text(words))
                is_allowed &= cosines >= cosines[is_allowed].max() - _TEXT_MARGIN
                scores = scores if look else cosines
            return [Match(self.products[i], s) for i, s in _select_best(scores, is_allowed, count)]

        return self._query_current_files(rank_products, count)

    def rank_pairs(self, count: int = 5) -> list[tuple[Match, Match]]:
        """Return the `count` pairs of the catalogue's own products that go together best."""
        _check_count(count)
        if not 0 < len(self.products) <= MAX_PAIRED_PRODUCTS:
            self.refresh(is_paired=True)
        self.refresh_if_stale()
        garments, size = self.garments, len(self)
        is_allowed = ARE_WEARABLE[garments.kinds][:, garments.kinds].triu(1)
        is_allowed &= garments.styles[:, None] != garments.styles
        is_allowed &= self.is_available[:, None] & self.is_available
        scores = garments.vectors @ garments.vectors.T
        return [
            (Match(self.products[index // size], score), Match(self.products[index % size], score))
            for index, score in _select_best(scores.flatten(), is_allowed.flatten(), count)
        ]

    def list_compatible(
        self, garment: ImageInput | Product | None, count: int, words: str = ""
    ) -> Sequence[Sequence[Match]]:
        """Return `suggest`'s products, or `rank_pairs` if there is no `garment` and no `words`."""
        look = [] if garment is None else [garment]
        matches = self.suggest(look, None, words, count) if look or words else None
        rows = self.rank_pairs(count) if matches is None else [[match] for match in matches]
        if not rows and not words:
            raise StyleFlowError(
                f"No product in {self.path} can be worn with "
                f"{'this garment' if look else 'another'}. Add other categories."
            )
        return rows

    def score_colour(self, words: str) -> Tensor:
        """Return a margin that is positive for each product in the colour that `words` name."""
        get_features = functools.partial(self.index.features.index_select, 0, self._index_rows)
        margins = score_colour_name(self._family_logits, words, get_features, self.scorer.encoder)
        if (name := find_garment_colour(words)) and name not in FAMILIES:  # a shade, such as tan
            margins += _LABEL_LOGIT * torch.tensor([p.colour == name for p in self.products])
        return margins

    def match_words(self, words: str) -> Tensor:
        """Return whether each product has the kind and the colour that `words` name, if any."""
        kinds = torch.tensor([KINDS.index(kind) for kind in find_kinds(words) or KINDS])
        return torch.isin(self.garments.kinds, kinds) & (self.score_colour(words) >= 0)

    def describe_garments(self, sources: Sequence[ImageInput | Product]) -> Garments:
        """An image that is in the catalogue stands for its product."""
        self.refresh_if_stale()
        columns = zip(*(vars(self._describe_garment(x)).values() for x in sources), strict=True)
        return Garments(*map(torch.cat, columns)) if sources else self.garments[:0]

    def _describe_garment(self, source: ImageInput | Product) -> Garments:
        if isinstance(source, Product):
            return self.garments[[self._rows_by_id[source.id]]]
        if rows := self._find_duplicate_rows(image := load_image(source, EMBEDDING_LOAD_SIDE)):
            return self.garments[rows[:1]]
        features, head = self.scorer.get_features([image]), self.scorer.head
        return Garments(head.project(features), head.classify(features), torch.tensor([-1]))

    def _compute_cosines(self, embedding: Tensor) -> Tensor:
        return (self.index.features[:, colour.EMBEDDING] @ embedding)[self._index_rows]

    def _find_duplicate_rows(self, image: Image.Image) -> list[int]:
        names = self.index.find_duplicates(image)
        return [row for row, p in enumerate(self.products) if p.image in names] if names else []

    def _query_current_files(self, query: Callable[[], list[Match]], count: int) -> list[Match]:
        """Scan the products again only if the source or a result's file has changed."""
        _check_count(count)
        self.refresh_if_stale()
        matches = query()
        if all(self.index.is_unchanged(match.product.image) for match in matches):
            return matches
        self.refresh()
        return query()


def format_matches(rows: Sequence[Sequence[Match]]) -> str:
    """Return a line for each row: its score and its products, separated by tabs."""
    lines = ["\t".join([f"{row[0].score:.4f}", *(match.label for match in row)]) for row in rows]
    return "\n".join(lines) or NOTHING_CLOSE


def _check_count(count: int) -> None:
    if count < 1:
        raise StyleFlowError(f"count must be >= 1, got {count}.")


def _select_best(scores: Tensor, is_allowed: Tensor, count: int) -> list[tuple[int, float]]:
    best = scores.masked_fill(~is_allowed, -torch.inf).topk(min(count, int(is_allowed.sum())))
    return list(zip(best.indices.tolist(), best.values.tolist(), strict=True))

"""Resolve a request to a look state: from its own state, or else from its list of pieces."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from ..board.piece import Piece, PieceLoader
from ..config.adapter import AdapterConfig
from ..errors import StyleFlowError
from ..text.slots import list_complements
from .look_state import Look, LookPiece, LookState
from .outfit_attempts import AttemptCounts, parse_redo
from .outfit_request import OutfitRequest

if TYPE_CHECKING:  # the module imports PyTorch, which would slow down --help
    from ..catalog import Catalog


class LookPlanner:
    def __init__(
        self, request: OutfitRequest, config: AdapterConfig, catalog: "Catalog | None", seed: Piece
    ) -> None:
        self._request, self._config, self._catalog, self._seed = request, config, catalog, seed
        self.notes: list[str] = []

    def plan_state(self, loader: PieceLoader, attempts: AttemptCounts) -> LookState:
        request, state = self._request, self._request.state or LookState()
        looks = state.looks[: request.look_count]
        if state.seed_slot not in (None, self._seed.slot):
            looks = []
            self.notes.append(
                f"The edited looks are for a seed that is worn as a {state.seed_slot}, and this "
                f"one is a {self._seed.slot}, so these looks are new."
            )
        if len(looks) < request.look_count:
            looks += self._plan_new_looks(loader, attempts)[len(looks) :]
        return LookState(seed_slot=self._seed.slot, looks=looks)

    def _plan_new_looks(self, loader: PieceLoader, attempts: AttemptCounts) -> list[Look]:
        request = self._request
        looks = [self._plan_look(index, loader) for index in range(request.look_count)]
        sources = [[piece.image or piece.product or piece.words for piece in x] for x in looks]
        labels = request.settings.assign_labels(sources)
        instructions = [[piece.words for piece in look if piece.is_generated] for look in looks]
        attempts.increment(parse_redo(request.redo, instructions))
        for index, look in enumerate(looks):
            for position, (piece, label) in enumerate(zip(look, labels[index], strict=True)):
                attempt = attempts.get_count(index, piece.words)
                update = {"attempt": attempt, "last_attempt": attempt, "label": label}
                look[position] = piece.model_copy(update=update)
        return looks

    def _plan_look(self, look_index: int, loader: PieceLoader) -> Look:
        request, look = self._request, [LookPiece(), *self._request.listed_pieces]
        loaded = (loader.load(request.find_image(piece.image)) for piece in look if piece.image)
        own_pieces = [self._seed, *filter(None, loaded)]
        for position, piece in enumerate(look):
            if piece.product:
                product_id, path = self._select_product(piece.product, own_pieces, look_index)
                look[position] = LookPiece(product=product_id)
                own_pieces += filter(None, [loader.load(path)])
        if request.complete and not request.instructions:
            slots = [piece.slot for piece in own_pieces]
            look += [LookPiece(words=x) for x in list_complements(slots, self._config, look_index)]
            if len(look) == 1:
                raise StyleFlowError(
                    f"The seed is worn as a {slots[0]}, and this model generates nothing to "
                    "complete it. Name the pieces, or use another model."
                )
        return look

    def _select_product(self, query: str, pieces: list[Piece], rank: int) -> tuple[str, Path]:
        """`query` is an id or words. Return the product's id and image."""
        catalog = require_catalog(self._catalog, query)
        with contextlib.suppress(StyleFlowError):
            return query, catalog.get_product(query).path
        matches = catalog.suggest([piece.source for piece in pieces], words=query, count=rank + 1)
        if not matches:
            raise StyleFlowError(
                f'{catalog.path} has no product with the id "{query[:60]}", and nothing close to '
                "those words. Name another product, or remove catalog: to generate the piece."
            )
        return matches[rank % len(matches)].id, matches[rank % len(matches)].path


def require_catalog(catalog: "Catalog | None", product: str) -> "Catalog":
    if catalog is None:
        raise StyleFlowError(f'The piece "{product[:60]}" is a product. Set catalog.')
    return catalog

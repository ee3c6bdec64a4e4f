"""The server side of the look editor: its tiles, and the look state in saved graphs."""

import functools

from comfy_api.latest import io

from ...styleflow.catalog import Catalog, Match
from ...styleflow.images.preprocessing import load_garment_image
from ...styleflow.storage.hashing import hash_values
from ...styleflow.tasks.outfit import PieceResult
from .frontend import save_thumbnail

_SUGGESTION_COUNT = 6
_WIDGET_INDICES = {"redo": 2, "state": 20}  # in a workflow's `widgets_values`


def describe_tile(item: PieceResult, look: list[PieceResult], catalog: Catalog | None) -> dict:
    """Return {} for a piece that is not complete yet. With a `catalog`, add suggested products."""
    error = {"error": item.errors[-1]} if item.errors else {}
    if not (piece := item.piece):
        return error
    suggestions = []
    if catalog is not None and not item.choice.is_seed:
        others = [other.piece.source for other in look if other.piece and other is not item]
        suggestions = catalog.suggest(others, piece.slot, count=_SUGGESTION_COUNT)
    return {
        **error,
        "image": save_thumbnail(hash_values(piece.cutout), piece.cutout.decode),
        "label": piece.label,
        "slot": piece.slot,
        "suggestions": list(map(_describe_product, suggestions)),
    }


def store_state(hidden: io.HiddenHolder, state: str) -> None:
    """Write the resolved `state` into the running graph, so that each saved PNG reproduces it."""
    values = {"redo": "", "state": state}
    hidden.prompt.get(hidden.unique_id, {}).get("inputs", {}).update(values)
    for node in (hidden.extra_pnginfo or {}).get("workflow", {}).get("nodes", []):
        saved_values = node.get("widgets_values") or []
        if str(node.get("id")) == hidden.unique_id and len(saved_values) > _WIDGET_INDICES["state"]:
            node.get("widgets_values_named", {}).update(values)
            for name, index in _WIDGET_INDICES.items():
                saved_values[index] = values[name]


def _describe_product(match: Match) -> dict:
    key = hash_values(match.path, match.path.stat().st_mtime_ns)
    image = save_thumbnail(key, functools.partial(load_garment_image, match.path))
    return {"id": match.id, "label": match.label, "image": image}

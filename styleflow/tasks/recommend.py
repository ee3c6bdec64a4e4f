"""Save a catalogue's looks as a table or as boards."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..batching import ProgressCallback
from ..board.document import MAX_LOOKS, BoardSettings, lay_out_board
from ..board.piece import Piece, PieceLoader
from ..catalog import Catalog, Look, Product, recommend_looks
from ..errors import StyleFlowError
from ..images.font import find_missing_characters
from ..storage.tables import escape_formula, write_records
from ..text.slots import Slot

TABLE_KIND = "recommend"
_COLUMNS = "product_id look position recommended_id score product_name recommended_name".split()


def save_looks(
    catalog: Catalog,
    garments: Sequence[Product | Path] | None,
    count: int,
    path: Path,
    on_progress: ProgressCallback,
) -> list[str]:
    """Write a PDF or a CSV, by the suffix of `path`. Return a message for each omission."""
    sources, is_pdf = garments or catalog.products, path.suffix.lower() == ".pdf"
    if is_pdf and count * len(sources) > MAX_LOOKS:
        raise StyleFlowError(
            f"{path} would have {count * len(sources):,} pages, and the limit is {MAX_LOOKS}. "
            "List the ids of fewer products, or write a .csv."
        )
    numbered_looks, unmatched = list[tuple[Product, int, Look]](), []
    loader, results = PieceLoader(None, catalog.scorer), recommend_looks(catalog, garments, count)
    for index, (source, looks) in enumerate(zip(sources, results, strict=True), 1):
        if isinstance(source, Path):
            source = Product(str(source), source.stem, "", source, "")
        if not looks:
            unmatched.append(source.label)
        numbered_looks += [(source, number, look) for number, look in enumerate(looks, 1)]
        on_progress(index, len(sources))
    if unmatched:
        more = f" and {len(unmatched) - 5:,} more" if len(unmatched) > 5 else ""
        loader.errors.append(f"No product in stock is worn with {', '.join(unmatched[:5])}{more}.")
    if not numbered_looks:
        raise StyleFlowError(f"{loader.errors[0]} Add other categories to {catalog.path}.")
    if not is_pdf:
        write_records(path, _COLUMNS, _iterate_records(numbered_looks), TABLE_KIND)
        return loader.errors
    pages, captions = [], []
    for source, number, look in numbered_looks:
        pieces = {look.position: source} | look.pieces
        pages.append([p for item in pieces.items() if (p := _load_piece(loader, *item))])
        captions.append(f"Look {number} for {get_drawable_text(source.label, source.id)}")
    lay_out_board(pages, BoardSettings(captions=tuple(captions)), loader.errors).save(path)
    return loader.errors


def get_drawable_text(*texts: str) -> str:
    """Return the first of `texts` that the font can draw, or an empty string."""
    return next((text for text in texts if not find_missing_characters(text)), "")


def _iterate_records(numbered_looks: Sequence[tuple[Product, int, Look]]) -> Iterator[list[object]]:
    for source, number, look in numbered_looks:
        for position, product in look.pieces.items():
            cells = source.id, number, position, product.id, round(look.score, 4)
            yield list(map(escape_formula, (*cells, source.name, product.name)))


def _load_piece(loader: PieceLoader, slot: Slot, product: Product) -> Piece | None:
    if not (piece := loader.load(product.path, slot=slot, is_concept=False)):
        return None
    label = get_drawable_text(product.name if product.name != product.id else piece.label)
    code, price = map(get_drawable_text, (product.id, product.price))
    return replace(piece, label=label or piece.label, code=code, price=price)

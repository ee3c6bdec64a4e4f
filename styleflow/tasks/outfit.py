"""Complete whole looks around one seed, and save their pieces, boards and PDF.

Each generated piece is a cell, so a rerun generates only the pieces whose settings have changed.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..batching import ProgressCallback
from ..board.document import PAGE_PIXEL_WIDTH, check_page_text, lay_out_board
from ..board.pdf import encode_pdf
from ..board.piece import Piece, PieceLoader
from ..errors import StyleFlowError
from ..images.io import CELL_KIND, ImageInput, get_image_name, is_image_input
from ..images.output import save_image
from ..metadata.png import attach_png_text
from ..storage.files import lock_directory, write_bytes, write_text
from ..storage.hashing import hash_file, hash_values
from .cells import Cell, CellGenerator
from .look_state import LookPiece, LookState
from .outfit_attempts import AttemptCounts
from .outfit_plan import LookPlanner, require_catalog
from .outfit_request import OutfitRequest

if TYPE_CHECKING:  # the module imports PyTorch, which would slow down --help
    from ..catalog import Catalog

_ATTEMPT_STRIDE = 2000  # between the noise seeds of attempts; above MAX_LOOKS * MAX_BEST_OF


@dataclass
class PieceResult:
    choice: LookPiece
    cell: Cell = field(default_factory=dict)  # empty unless the piece is generated
    piece: Piece | None = None  # None until it is complete, and if it is left out
    path: Path | None = None  # of a generated piece, after finishing and recolouring
    errors: list[str] = field(default_factory=list)


@dataclass
class OutfitResult:
    pdf: Path
    boards: list[Path]
    state: LookState
    looks: list[list[PieceResult]]
    notes: list[str]
    errors: list[str] = field(default_factory=list)  # one message for each omitted input

    @property
    def pieces(self) -> list[list[Path]]:
        """The generated pieces of each look."""
        return [[item.path for item in look if item.path] for look in self.looks]


class OutfitRunner:
    def __init__(
        self,
        request: OutfitRequest,
        generator: CellGenerator,
        catalog: "Catalog | None" = None,
        finish: Callable[[Path], Path] | None = None,
    ) -> None:
        """Plan the looks, in `result`. `finish` maps a generated piece to its replacement."""
        request.check()
        generator.check_instructions(request.instructions)
        self._request, self._generator, self._finish = request, generator, finish
        self._catalog, self._loader = catalog, PieceLoader(catalog, generator.scorer)
        self._directory = directory = request.directory
        seed_name = get_image_name(request.seed, "")
        self._seed = generator.prepare_seed(request.seed, seed_name, request.mask)
        seed_label = next(iter(request.settings.labels), "")
        if not (seed_piece := self._loader.load(request.seed, seed_label, mask=request.mask)):
            raise StyleFlowError(self._loader.errors[-1])
        self._seed.slot = seed_piece.slot
        self._attempts = AttemptCounts(directory.path, self._seed.digest)
        planner = LookPlanner(request, generator.config, catalog, seed_piece)
        state = planner.plan_state(self._loader, self._attempts)
        looks = [list(map(PieceResult, look)) for look in state.looks]
        boards = directory.list_board_paths(request.look_count)
        self.result = OutfitResult(directory.pdf_path, boards, state, looks, planner.notes)

    def run(self, on_progress: ProgressCallback | None = None) -> OutfitResult:
        """`on_progress` counts the generated pieces."""
        looks = self.result.looks
        for look_index, look in enumerate(looks):
            for item in look:  # an invalid piece fails before any sampling
                self._prepare_piece(item, look_index)
        report_progress = on_progress or (lambda *_: None)
        cell_count = sum(bool(item.cell) for look in looks for item in look)
        with lock_directory(self._directory.path):
            self._directory.archive_unrecorded_boards()
            self._directory.save_seed(self._seed.image)
            self._attempts.save()
            report_progress(0, cell_count)
            for count, _ in enumerate(itertools.chain(*map(self._generate_pieces, looks)), 1):
                report_progress(count, cell_count)
            self._save_boards()
        return self.result

    def _prepare_piece(self, item: PieceResult, look_index: int) -> None:
        with self._request.handle_piece_errors(item.errors):
            _check_colour(item.choice.colour)
        if item.errors:  # the piece stays, in its original colour
            item.choice = item.choice.model_copy(update={"colour": ""})
        with self._request.handle_piece_errors(item.errors):
            check_page_text(item.choice.label, "label")
            if item.choice.is_generated:
                item.cell = self._plan_cell(look_index, item.choice)
            else:
                self._load_own_piece(item)

    def _load_own_piece(self, item: PieceResult) -> None:
        request, choice = self._request, item.choice
        if choice.image or choice.is_seed:
            image = request.find_image(choice.image) if choice.image else request.seed
            self._load_piece(item, image)
            return
        product = require_catalog(self._catalog, choice.product).get_product(choice.product)
        self._load_piece(item, product.path)
        if item.piece and self._catalog and self._catalog.path.is_file():  # a table of products
            label = choice.label or product.name or item.piece.label
            check_page_text(f"{label} {product.id} {product.price}", product.id)
            item.piece = replace(item.piece, label=label, code=product.id, price=product.price)

    def _plan_cell(self, look_index: int, choice: LookPiece) -> Cell:
        """A piece's noise is independent of the other pieces, so changing one keeps the rest."""
        self._generator.check_instructions([choice.words])
        best_of = self._request.best_of
        first = self._request.noise_seed + look_index * best_of + _ATTEMPT_STRIDE * choice.attempt
        group = f"look {look_index + 1}"
        return self._generator.plan_cell(
            self._seed, choice.words, first, best_of, self._directory, group
        )

    def _generate_pieces(self, look: list[PieceResult]) -> Iterator[PieceResult]:
        is_selecting, items = self._request.best_of > 1, [item for item in look if item.cell]
        context = [item.piece.image for item in look if item.piece and is_selecting]
        completed = self._generator.complete_cells(self._seed, [i.cell for i in items], context)
        for item, (path, _) in zip(items, completed, strict=True):
            self._directory.record_image(path)
            if self._finish:
                self._directory.record_image(path := self._finish(path))
            with self._request.handle_piece_errors(item.errors):
                self._load_piece(item, path)
            if item.piece and is_selecting:
                context.append(item.piece.image)
            item.path = Path(str(item.piece.source)) if item.piece else path
            yield item

    def _load_piece(self, item: PieceResult, source: ImageInput) -> None:
        choice = item.choice
        slot, mask = (self._seed.slot, self._request.mask) if choice.is_seed else (None, None)
        piece = self._loader.load(source, choice.label, slot, mask)
        if piece and (choice.colour or choice.fabric):
            # A garment that exists is a concept in any other colour.
            source = self._recolour(piece, choice)
            piece = self._loader.load(source, choice.label, piece.slot, mask, is_concept=True)
        item.piece = piece
        if not piece:
            error = self._loader.errors.pop()
            if choice.is_generated:  # a mask, which the loader suggests, is no remedy
                error = f'The image for "{choice.words}" shows no clear garment. Generate it again.'
            item.errors.append(error)

    def _recolour(self, piece: Piece, choice: LookPiece) -> Path:
        """Return a file that is named by a hash of the inputs, and so computed once."""
        from .recolour import recolour_garment  # imports SciPy, which would slow down --help

        fabric = self._request.find_path(choice.fabric) if choice.fabric else None
        key = hash_values(piece.cutout, hash_file(fabric) if fabric else choice.colour)
        path = self._directory.path / "recoloured" / f"{key}.png"
        if not path.exists():
            colour = None if fabric else choice.colour
            image = recolour_garment(piece.source, colour, piece.mask, fabric=fabric)
            chunks = {str(key): text for key, text in image.info.items()}
            save_image(
                attach_png_text(image, {**self._generator.png_text, **chunks}), path, CELL_KIND
            )
        return path

    def _save_boards(self) -> None:
        request, result, kind = self._request, self.result, self._directory.kind
        looks = [[item.piece for item in look if item.piece] for look in result.looks]
        errors = [error for look in result.looks for item in look for error in item.errors]
        result.errors = list(dict.fromkeys([*errors, *self._loader.errors]))
        board = lay_out_board(looks, request.settings, result.errors)
        for page, path in zip(board.pages, result.boards, strict=True):
            image = page.rasterize(PAGE_PIXEL_WIDTH)
            save_image(attach_png_text(image, self._generator.png_text), path, kind)
        self._directory.remove_stale_boards(request.look_count)
        pages = [board.pages[number - 1] for number in request.export] or board.pages
        write_bytes(result.pdf, encode_pdf(pages), kind)
        if not request.state:  # which may be this file, with the user's edits
            write_text(self._directory.state_path, result.state.serialize(indent=2), kind)


def _check_colour(colour: str) -> None:
    from .recolour import resolve_colour

    if is_image_input(colour):  # a graph may not read an arbitrary path
        raise StyleFlowError(f'colour: "{colour[:60]}" is a file. Use it as the fabric.')
    if colour:
        resolve_colour(colour)

"""Complete whole looks around one seed, and save their pieces, boards and PDF.

Each generated piece is a cell, so a rerun generates only the pieces whose settings have changed.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ..batching import ProgressCallback
from ..board.document import PAGE_PIXEL_WIDTH, lay_out_board
from ..board.pdf import encode_pdf
from ..board.piece import Piece, PieceLoader
from ..errors import StyleFlowError
from ..images.io import get_image_name, is_image_input
from ..images.output import save_image
from ..metadata.png import attach_png_text
from ..storage.files import lock_directory, write_bytes
from ..text.slots import list_complements
from .cells import Cell, CellGenerator
from .outfit_attempts import AttemptCounts, parse_redo
from .outfit_request import OutfitRequest

if TYPE_CHECKING:  # the module imports PyTorch, which would slow down --help
    from ..catalog import Catalog

_ATTEMPT_STRIDE = 2000  # between the noise seeds of attempts; above MAX_LOOKS * MAX_BEST_OF


@dataclass
class OutfitResult:
    pdf: Path
    boards: list[Path]
    pieces: list[list[Path]] = field(default_factory=list)  # the generated ones of each look
    errors: list[str] = field(default_factory=list)  # one message for each omitted input


class OutfitRunner:
    def __init__(
        self,
        request: OutfitRequest,
        generator: CellGenerator,
        catalog: "Catalog | None" = None,
        finish: Callable[[Path], Path] | None = None,
    ) -> None:
        """`finish` maps a generated piece to the file that the boards show instead."""
        request.check()
        generator.check_instructions(request.instructions)
        self._request, self._generator, self._finish = request, generator, finish
        self._directory, self._loader = request.directory, PieceLoader(catalog, generator.scorer)
        seed_name = get_image_name(request.seed, "")
        self._seed = generator.prepare_seed(request.seed, seed_name, request.mask)

    def run(self, on_progress: ProgressCallback | None = None) -> OutfitResult:
        request, directory = self._request, self._directory
        own_pieces = self._load_own_pieces()
        self._seed.slot = own_pieces[0].slot
        looks = self._list_look_instructions(own_pieces)
        piece_count = max([len(request.pieces), *looks[0]]) + 1
        request.settings.check(request.look_count, [piece_count])
        labels = request.settings.labels or [""] * piece_count
        redo_keys = parse_redo(request.redo, looks)

        result = OutfitResult(directory.pdf_path, directory.list_board_paths(request.look_count))
        board_looks = []
        with lock_directory(directory.path):
            directory.archive_unrecorded_boards()
            directory.save_seed(self._seed.image)
            attempts = AttemptCounts(directory.path, self._seed.digest)
            attempts.increment(redo_keys)
            for look_index, instructions in enumerate(looks):
                cells = [
                    self._plan_cell(look_index, text, attempts.get_count(look_index, text))
                    for text in instructions.values()
                ]
                pieces = dict(own_pieces)
                look_images = [piece.image for piece in own_pieces.values()]
                result.pieces.append([])
                completed = self._generator.complete_cells(self._seed, cells, look_images)
                for index, (path, _) in zip(instructions, completed, strict=True):
                    directory.record_cell(path)
                    if self._finish:
                        directory.record_cell(path := self._finish(path))
                    result.pieces[-1].append(path)
                    if piece := self._loader.load(path, labels[index]):
                        pieces[index] = piece
                        look_images.append(piece.image)
                    if on_progress:
                        on_progress(sum(map(len, result.pieces)), sum(map(len, looks)))
                board_looks.append([pieces[index] for index in sorted(pieces)])
            self._save_boards(board_looks, result)
        return result

    def _load_own_pieces(self) -> dict[int, Piece]:
        """Return the readable images by their index in a look, in which the seed is 0."""
        request = self._request
        pieces, labels = {}, dict(enumerate(request.settings.labels))
        for index, source in enumerate([request.seed, *request.pieces]):
            mask = None if index else request.mask
            if not index or is_image_input(source):
                image = request.find_image(source)
                if piece := self._loader.load(image, labels.get(index, ""), mask=mask):
                    pieces[index] = piece
                elif not index:
                    raise StyleFlowError(self._loader.errors[-1])
        return pieces

    def _list_look_instructions(self, own_pieces: dict[int, Piece]) -> list[dict[int, str]]:
        """Return each look's instructions by their index in the look."""
        request, config = self._request, self._generator.config
        if not request.fills_slots:
            items = enumerate(request.pieces, 1)
            instructions = {i: str(text) for i, text in items if not is_image_input(text)}
            return [instructions] * request.look_count
        slots = [piece.slot for piece in own_pieces.values()]
        complements = (list_complements(slots, config, i) for i in range(request.look_count))
        looks = [dict(enumerate(texts, 1 + len(request.pieces))) for texts in complements]
        if not looks[0] and not request.pieces:
            raise StyleFlowError(
                f"The seed is worn as a {slots[0]}, and this model generates nothing to complete "
                "it. Name the pieces, or use another model."
            )
        return looks

    def _plan_cell(self, look_index: int, text: str, attempt: int) -> Cell:
        """A piece's noise is independent of the other pieces, so changing one keeps the rest."""
        best_of = self._request.best_of
        first = self._request.noise_seed + look_index * best_of + _ATTEMPT_STRIDE * attempt
        noise_seeds, group = range(first, first + best_of), f"look {look_index + 1}"
        return self._generator.plan_cell(self._seed, text, noise_seeds, self._directory, group)

    def _save_boards(self, looks: list[list[Piece]], result: OutfitResult) -> None:
        request, kind = self._request, self._directory.kind
        board = lay_out_board(looks, request.settings, self._loader.errors)
        for page, path in zip(board.pages, result.boards, strict=True):
            image = page.rasterize(PAGE_PIXEL_WIDTH)
            save_image(attach_png_text(image, self._generator.png_text), path, kind)
        self._directory.remove_stale_boards(request.look_count)
        pages = [board.pages[number - 1] for number in request.export] or board.pages
        write_bytes(result.pdf, encode_pdf(pages), kind)
        result.errors = board.errors

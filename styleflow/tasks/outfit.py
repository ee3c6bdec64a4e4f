"""Complete whole looks around one seed, and save their pieces, boards and PDF.

Each generated piece is a cell, so a rerun generates only the pieces whose settings have changed.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ..batching import ProgressCallback
from ..board.document import (
    PAGE_PIXEL_WIDTH,
    BoardSettings,
    lay_out_board,
)
from ..board.pdf import encode_pdf
from ..board.piece import Piece, PieceLoader
from ..errors import StyleFlowError
from ..images.io import ImageInput, get_image_name, is_image_input
from ..images.output import save_image
from ..metadata.png import attach_png_text
from ..storage.files import lock_directory, write_bytes
from ..storage.outputs import check_outputs
from ..text.slots import list_complements
from .cells import Cell, CellGenerator, PreparedSeed, check_best_of
from .grid_directory import GridDirectory
from .outfit_attempts import AttemptCounts, parse_redo

if TYPE_CHECKING:  # the module imports PyTorch, which would slow down --help
    from ..catalog import Catalog

PDF_FILENAME = "looks.pdf"
_OUTPUT_KIND = "outfit"
_ATTEMPT_STRIDE = 2000  # between the noise seeds of attempts; above MAX_LOOKS * MAX_BEST_OF


@dataclass
class OutfitRequest:
    seed: ImageInput
    pieces: Sequence[ImageInput]  # instructions, and the user's own images
    _: KW_ONLY
    settings: BoardSettings = field(default_factory=BoardSettings)
    look_count: int = 1
    noise_seed: int = 0
    mask: ImageInput | None = None
    best_of: int = 1
    redo: Sequence[str] = ()
    export: Sequence[int] = ()  # the 1-based numbers of the looks in the PDF; empty for all
    complete: bool = True  # whether a request with no instructions gets the pieces that it lacks

    @property
    def instructions(self) -> list[str]:
        return [str(piece) for piece in self.pieces if not is_image_input(piece)]

    @property
    def fills_slots(self) -> bool:
        return self.complete and not self.instructions

    def check(self, output_directory: Path, overwrite: bool) -> None:
        """Check everything that needs no model."""
        check_best_of(self.best_of)
        if not all(text.strip() for text in self.instructions):
            raise StyleFlowError("An instruction is empty. Name a garment, or remove it.")
        if invalid := [number for number in self.export if not 1 <= number <= self.look_count]:
            raise StyleFlowError(
                f"export: there is no look {invalid[0]}. Use numbers from 1 to {self.look_count}."
            )
        piece_count = 1 + len(self.pieces)
        if self.fills_slots:  # the count depends on the seed's slot, and is checked later
            piece_count = len(self.settings.labels) or piece_count
        self.settings.check(self.look_count, [piece_count])
        sources = [self.seed, self.mask, *filter(is_image_input, self.pieces)]
        inputs = [get_image_name(source, "") for source in sources if source is not None]
        outputs = [*_list_board_paths(output_directory, self), output_directory / PDF_FILENAME]
        check_outputs(outputs, _OUTPUT_KIND, inputs, overwrite)


@dataclass
class OutfitResult:
    pdf: Path
    boards: list[Path]
    pieces: list[list[Path]] = field(default_factory=list)  # the generated ones of each look
    errors: list[str] = field(default_factory=list)  # one message for each omitted input


def run_outfit(
    request: OutfitRequest,
    output_directory: Path,
    generator: CellGenerator,
    catalog: "Catalog | None" = None,
    finish: Callable[[Path], Path] | None = None,
    on_progress: ProgressCallback | None = None,
    overwrite: bool = False,
) -> OutfitResult:
    """`finish` maps a generated piece to the file that the boards show instead."""
    request.check(output_directory, overwrite)
    generator.check_instructions(request.instructions)
    seed = generator.prepare_seed(request.seed, get_image_name(request.seed, ""), request.mask)
    loader = PieceLoader(catalog, generator.scorer)
    own_pieces = _load_own_pieces(request, loader)
    seed.slot = own_pieces[0].slot
    looks = _list_look_instructions(request, own_pieces, generator)
    piece_count = max([len(request.pieces), *looks[0]]) + 1
    request.settings.check(request.look_count, [piece_count])
    labels = request.settings.labels or [""] * piece_count
    redo_keys = parse_redo(request.redo, looks)

    result = OutfitResult(
        output_directory / PDF_FILENAME, _list_board_paths(output_directory, request)
    )
    directory, board_looks = GridDirectory(output_directory), []
    with lock_directory(output_directory):
        directory.save_seed(seed.image)
        attempts = AttemptCounts(output_directory, seed.digest)
        attempts.increment(redo_keys)
        for look_index, instructions in enumerate(looks):
            cells = _plan_look(
                request, look_index, instructions, attempts, generator, seed, directory
            )
            pieces, look_images = dict(own_pieces), [piece.image for piece in own_pieces.values()]
            result.pieces.append([])
            completed = generator.complete_cells(seed, cells, look_images)
            for index, (path, _) in zip(instructions, completed, strict=True):
                result.pieces[-1].append(finish(path) if finish else path)
                if piece := loader.load(result.pieces[-1][-1], labels[index]):
                    pieces[index] = piece
                    look_images.append(piece.image)
                if on_progress:
                    on_progress(sum(map(len, result.pieces)), sum(map(len, looks)))
            board_looks.append([pieces[index] for index in sorted(pieces)])
        board = lay_out_board(board_looks, request.settings, loader.errors)
        for page, path in zip(board.pages, result.boards, strict=True):
            save_image(
                attach_png_text(page.rasterize(PAGE_PIXEL_WIDTH), generator.png_text),
                path,
                _OUTPUT_KIND,
            )
        board.pages = [board.pages[number - 1] for number in request.export] or board.pages
        write_bytes(result.pdf, encode_pdf(board.pages), _OUTPUT_KIND)
    result.errors = board.errors
    return result


def _list_board_paths(output_directory: Path, request: OutfitRequest) -> list[Path]:
    return [output_directory / f"look-{index + 1}.png" for index in range(request.look_count)]


def _load_own_pieces(request: OutfitRequest, loader: PieceLoader) -> dict[int, Piece]:
    """Return the readable images by their index in a look, in which the seed is 0."""
    pieces, labels = {}, dict(enumerate(request.settings.labels))
    for index, source in enumerate([request.seed, *request.pieces]):
        mask = None if index else request.mask
        if not index or is_image_input(source):
            if piece := loader.load(source, labels.get(index, ""), mask=mask):
                pieces[index] = piece
            elif not index:
                raise StyleFlowError(loader.errors[-1])
    return pieces


def _list_look_instructions(
    request: OutfitRequest, own_pieces: dict[int, Piece], generator: CellGenerator
) -> list[dict[int, str]]:
    """Return each look's instructions by their index in the look."""
    if not request.fills_slots:
        items = enumerate(request.pieces, 1)
        return [
            {i: str(text) for i, text in items if not is_image_input(text)}
        ] * request.look_count
    slots = [piece.slot for piece in own_pieces.values()]
    complements = (list_complements(slots, generator.config, i) for i in range(request.look_count))
    looks = [dict(enumerate(texts, 1 + len(request.pieces))) for texts in complements]
    if not looks[0] and not request.pieces:
        raise StyleFlowError(
            f"The seed is worn as a {slots[0]}, and this model generates nothing to complete it. "
            "Name the pieces, or use another model."
        )
    return looks


def _plan_look(
    request: OutfitRequest,
    look_index: int,
    instructions: dict[int, str],
    attempts: AttemptCounts,
    generator: CellGenerator,
    seed: PreparedSeed,
    directory: GridDirectory,
) -> list[Cell]:
    """A piece's noise does not depend on the other pieces, so that changing one keeps the rest."""
    cells = []
    for text in instructions.values():
        first = request.noise_seed + look_index * request.best_of
        first += _ATTEMPT_STRIDE * attempts.get_count(look_index, text)
        noise_seeds = range(first, first + request.best_of)
        cells.append(
            generator.plan_cell(seed, text, noise_seeds, directory, f"look {look_index + 1}")
        )
    return cells

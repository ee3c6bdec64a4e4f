"""The inputs of an outfit, and the checks that need no model."""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from PIL import Image

from ..board.document import BoardSettings
from ..errors import StyleFlowError
from ..examples import find_input_path
from ..images.io import ImageInput, get_image_name, is_image_input
from ..images.preprocessing import load_garment_image
from ..storage.hashing import hash_pixels
from ..storage.outputs import check_outputs
from .cells import check_best_of
from .look_state import LookPiece, LookState
from .outfit_directory import OutfitDirectory

_CATALOG_PIECE = re.compile(r"catalog(?:ue)?:\s*(\S.*)", re.IGNORECASE)
_PATH_ENDING = re.compile(r"(\w\.[A-Za-z]\w{1,4}|[/\\])$")  # a file suffix, or a separator


@dataclass
class OutfitRequest:
    seed: ImageInput
    pieces: Sequence[ImageInput]  # instructions, the user's own images, and "catalog:QUERY"
    output_directory: Path
    _: KW_ONLY
    settings: BoardSettings = field(default_factory=BoardSettings)
    count: int | None = None  # of looks
    noise_seed: int = 0
    mask: ImageInput | None = None
    best_of: int = 1
    redo: Sequence[str] = ()
    export: Sequence[int] = ()  # the 1-based numbers of the looks in the PDF; empty for all
    complete: bool = True  # whether a request with no instructions gets the pieces that it lacks
    state: LookState | None = None  # `pieces` and the labels apply only to the looks that it lacks
    skip_invalid_pieces: bool = False  # report a piece's error on its tile, instead of raising it
    overwrite: bool = False
    find_path: Callable[[str], Path] = find_input_path  # raises if the name does not exist

    @property
    def look_count(self) -> int:
        default = len(self.state.looks) if self.state and self.state.looks else 1
        return default if self.count is None else self.count

    @functools.cached_property
    def listed_pieces(self) -> list[LookPiece]:
        """`product` is still a query, and an in-memory image has the name `<image N>`."""
        return [_parse_piece(index, piece) for index, piece in enumerate(self.pieces)]

    @property
    def instructions(self) -> list[str]:
        return [piece.words for piece in self.listed_pieces if not piece.image + piece.product]

    @functools.cached_property
    def directory(self) -> OutfitDirectory:
        return OutfitDirectory(self.output_directory, hash_pixels(load_garment_image(self.seed)))

    def find_image(self, name: str) -> ImageInput:
        for piece, source in zip(self.listed_pieces, self.pieces, strict=True):
            if piece.image == name and isinstance(source, Image.Image):
                return source
        return self.find_path(name)

    def check(self) -> None:
        check_best_of(self.best_of)
        for text in self.instructions:
            check_instruction_text(text, self.output_directory, self.find_path)
        if invalid := [number for number in self.export if not 1 <= number <= self.look_count]:
            raise StyleFlowError(
                f"export: there is no look {invalid[0]}. Use numbers from 1 to {self.look_count}."
            )
        if self.state and self.redo:
            raise StyleFlowError("redo cannot be used with state. Increase the piece's attempt.")
        self.settings.check(self.look_count, [1 + len(self.pieces)])
        sources = [self.seed, self.mask]
        pieces = itertools.chain(*self.state.looks) if self.state else self.listed_pieces
        for name in {name for piece in pieces for name in (piece.image, piece.fabric) if name}:
            with self.handle_piece_errors([]) if self.state else contextlib.nullcontext():
                sources.append(self.find_image(name))
        inputs = [get_image_name(source, "") for source in sources if source is not None]
        directory = self.directory
        outputs = [*directory.list_board_paths(self.look_count), directory.pdf_path]
        outputs += [] if self.state else [directory.state_path]
        archived = directory.list_unrecorded_boards()
        check_outputs(outputs, directory.kind, inputs, self.overwrite, archived)

    @contextlib.contextmanager
    def handle_piece_errors(self, errors: list[str]) -> Iterator[None]:
        try:
            yield
        except StyleFlowError as error:
            if not self.skip_invalid_pieces:
                raise
            errors.append(str(error))


def _parse_piece(index: int, piece: ImageInput) -> LookPiece:
    if isinstance(piece, str) and (match := _CATALOG_PIECE.fullmatch(piece)):
        return LookPiece(product=match[1])
    if is_image_input(piece):
        return LookPiece(image=get_image_name(piece, f"<image {index + 1}>"))
    return LookPiece(words=str(piece))


def check_instruction_text(
    text: str, output_directory: Path, find_path: Callable[[str], Path] = find_input_path
) -> None:
    """Reject an empty instruction, and a directory or file name, which would be generated."""
    if not text.strip():
        raise StyleFlowError("An instruction is empty. Name a garment, or remove it.")
    is_path = bool(_PATH_ENDING.search(text))
    with contextlib.suppress(StyleFlowError):
        is_path |= find_path(text).resolve() != output_directory.resolve()
    if is_path:
        raise StyleFlowError(
            f'"{text[:200]}" is a directory or a file name, and not an instruction. Name each '
            "image with its suffix, such as .jpg, or add a word to the instruction."
        )

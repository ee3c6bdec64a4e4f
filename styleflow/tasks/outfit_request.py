"""The inputs of an outfit, and the checks that need no model."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from ..board.document import BoardSettings
from ..errors import StyleFlowError
from ..examples import find_input_path
from ..images.io import ImageInput, get_image_name, is_image_input
from ..images.preprocessing import load_garment_image
from ..storage.hashing import hash_pixels
from .cells import check_best_of
from .outfit_directory import OutfitDirectory

_PATH_ENDING = re.compile(r"(\w\.[A-Za-z]\w{1,4}|[/\\])$")  # a file suffix, or a separator


@dataclass
class OutfitRequest:
    seed: ImageInput
    pieces: Sequence[ImageInput]  # instructions, and the user's own images
    output_directory: Path
    _: KW_ONLY
    settings: BoardSettings = field(default_factory=BoardSettings)
    look_count: int = 1
    noise_seed: int = 0
    mask: ImageInput | None = None
    best_of: int = 1
    redo: Sequence[str] = ()
    export: Sequence[int] = ()  # the 1-based numbers of the looks in the PDF; empty for all
    complete: bool = True  # whether a request with no instructions gets the pieces that it lacks
    overwrite: bool = False
    find_path: Callable[[str], Path] = find_input_path  # raises if the name does not exist

    @property
    def instructions(self) -> list[str]:
        return [str(piece) for piece in self.pieces if not is_image_input(piece)]

    @property
    def fills_slots(self) -> bool:
        return self.complete and not self.instructions

    @functools.cached_property
    def directory(self) -> OutfitDirectory:
        return OutfitDirectory(self.output_directory, hash_pixels(load_garment_image(self.seed)))

    def find_image(self, source: ImageInput) -> ImageInput:
        is_path = isinstance(source, str | os.PathLike)
        return self.find_path(str(source)) if is_path else source

    def check(self) -> None:
        check_best_of(self.best_of)
        for text in self.instructions:
            check_instruction_text(text, self.output_directory, self.find_path)
        if invalid := [number for number in self.export if not 1 <= number <= self.look_count]:
            raise StyleFlowError(
                f"export: there is no look {invalid[0]}. Use numbers from 1 to {self.look_count}."
            )
        piece_count = 1 + len(self.pieces)
        if self.fills_slots:  # the count depends on the seed's slot, and is checked later
            piece_count = len(self.settings.labels) or piece_count
        self.settings.check(self.look_count, [piece_count])
        sources = [self.seed, self.mask, *map(self.find_image, filter(is_image_input, self.pieces))]
        inputs = [get_image_name(source, "") for source in sources if source is not None]
        self.directory.check_outputs(self.look_count, inputs, self.overwrite)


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

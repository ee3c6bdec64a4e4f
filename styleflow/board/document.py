"""Build a board from the images of its looks, and save it."""

import itertools
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from ..errors import StyleFlowError, format_omissions
from ..images.font import check_drawable
from ..images.grid import make_grid
from ..images.io import ImageInput
from ..images.output import check_image_outputs, save_image
from ..storage.files import write_bytes
from ..storage.outputs import InputPaths, check_outputs
from .layout import lay_out_page
from .page import PAGE_SIZES, Page, PageFormat
from .pdf import encode_pdf
from .piece import Piece, PieceLoader, get_image_key

if TYPE_CHECKING:
    from ..catalog import Catalog

MAX_LOOKS, MAX_PIECES = 64, 8
PAGE_PIXEL_WIDTH = 2560
_MAX_TEXT_LENGTH = 400  # a longer text would shrink until it is illegible
_MAX_SHEET_PIXELS = 16_000_000
_OUTPUT_KIND = "board"


@dataclass(frozen=True)
class BoardSettings:
    title: str = ""
    """The heading of every page, such as the collection's name."""
    captions: tuple[str, ...] = ()
    """One caption for each look, or one for all."""
    labels: tuple[str, ...] = ()
    """One label for each piece of each look, in input order. A repeated piece needs only one.
    An empty label is taken from the piece."""
    page: PageFormat = "16:9"
    """The page format. A4 is landscape."""

    def assign_labels(self, looks: Sequence[Sequence[ImageInput]]) -> list[list[str]]:
        """Check the settings, and return each look's labels. A piece is an image or instruction."""
        self.check(len(looks), map(len, looks))
        keys = [get_image_key(piece) for look in looks for piece in look]
        distinct_keys, labels = dict.fromkeys(keys), self.labels or [""] * len(keys)
        if len(labels) == len(distinct_keys):
            label_by_key = dict(zip(distinct_keys, labels, strict=True))
            labels = [label_by_key[key] for key in keys]
        elif len(labels) != len(keys):
            raise StyleFlowError(
                f"Got {len(labels)} labels for {len(distinct_keys)} different pieces. Pass one for "
                "each, look by look, starting with an outfit's seed. "
                "In ComfyUI, separate them with ;"
            )
        remaining = iter(labels)
        return [[next(remaining) for _ in look] for look in looks]

    def check(self, look_count: int, look_lengths: Iterable[int]) -> None:
        piece_counts = set(look_lengths)
        if not 1 <= look_count <= MAX_LOOKS or not all(1 <= n <= MAX_PIECES for n in piece_counts):
            raise StyleFlowError(
                f"A board needs 1 to {MAX_LOOKS} looks of 1 to {MAX_PIECES} pieces, got "
                f"{look_count} looks of up to {max(piece_counts, default=0)}. Add or remove some."
            )
        if len(self.captions) not in (0, 1, look_count):
            raise StyleFlowError(
                f"Got {len(self.captions)} captions for {look_count} looks. Pass one for each look."
            )
        self.check_text()

    def check_text(self) -> None:
        if self.page not in PAGE_SIZES:
            raise StyleFlowError(f"page must be {' or '.join(PAGE_SIZES)}, got {self.page!r}.")
        texts = {"title": [self.title], "captions": self.captions, "labels": self.labels}
        for name, values in texts.items():
            for text in values:
                check_page_text(text, name)


@dataclass
class Board:
    pages: list[Page] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # one message for each omitted input

    def render_sheet(self, columns: int = 4) -> Image.Image:
        """Return the pages side by side in one image."""
        if columns < 1:
            raise StyleFlowError(f"columns must be >= 1, got {columns}.")
        first, count = self.pages[0], len(self.pages)
        max_width = int((_MAX_SHEET_PIXELS / count * first.width / first.height) ** 0.5)
        images = [page.rasterize(min(PAGE_PIXEL_WIDTH, max_width)) for page in self.pages]
        return images[0] if count == 1 else make_grid(images, min(columns, count), padding=24)

    def save(self, path: str | os.PathLike[str], columns: int = 4) -> None:
        """Write a PDF with one page for each look, or an image of `render_sheet`."""
        if _is_pdf(Path(path)):
            write_bytes(Path(path), encode_pdf(self.pages), _OUTPUT_KIND)
        else:
            save_image(self.render_sheet(columns), Path(path), _OUTPUT_KIND)


def create_board(
    looks: Sequence[Sequence[ImageInput]],
    captions: Sequence[str] = (),
    *,
    title: str = "",
    labels: Sequence[str] = (),
    page: PageFormat = "16:9",
    catalog: "Catalog | None" = None,
    masks: Mapping[str, ImageInput] | Mapping[Path, ImageInput] | None = None,
) -> Board:
    """Each look lists its pieces in any order. An unusable one is omitted and reported.

    `masks` maps the path of a piece to a mask that is white on its garment.
    """
    settings = BoardSettings(title, tuple(captions), tuple(labels), page)
    look_labels, loader = settings.assign_labels(looks), PieceLoader(catalog)
    keys = {get_image_key(source) for look in looks for source in look}
    mask_by_key = {get_image_key(path): mask for path, mask in (masks or {}).items()}
    for path in mask_by_key.keys() - keys:
        raise StyleFlowError(f"{path} has a mask, but is in no look. Use the same path in both.")

    def load_piece(source: ImageInput, label: str) -> Piece | None:
        return loader.load(source, label, mask=mask_by_key.get(get_image_key(source)))

    pieces = [
        list(filter(None, map(load_piece, *pair))) for pair in zip(looks, look_labels, strict=True)
    ]
    return lay_out_board(pieces, settings, loader.errors)


def outfit_board(
    looks: Sequence[Sequence[ImageInput]], captions: Sequence[str] = (), columns: int = 4
) -> Image.Image:
    board = create_board(looks, captions)
    for line in format_omissions(board.errors):
        logging.getLogger(__name__).warning(line)
    return board.render_sheet(columns)


def lay_out_board(
    looks: Sequence[Sequence[Piece]], settings: BoardSettings, errors: Sequence[str]
) -> Board:
    board = Board(errors=list(dict.fromkeys(errors)))
    numbers = [f"Look {number}" for number in range(1, len(looks) + 1)]
    for pieces, caption in zip(looks, itertools.cycle(settings.captions or numbers)):
        if pieces:
            board.pages.append(lay_out_page(pieces, settings.title, caption, settings.page))
    if not board.pages:
        raise StyleFlowError(f"No piece could be read. {errors[0]}")
    return board


def check_page_text(text: str, name: str) -> None:
    if len(text) > _MAX_TEXT_LENGTH:
        raise StyleFlowError(
            f'{name}: "{text[:40]}…" has {len(text)} characters. Use at most {_MAX_TEXT_LENGTH}.'
        )
    check_drawable(text, name)


def check_board_output(path: Path, inputs: InputPaths, overwrite: bool) -> None:
    check = check_outputs if _is_pdf(path) else check_image_outputs
    check([path], _OUTPUT_KIND, inputs, overwrite)


def _is_pdf(path: Path) -> bool:
    return path.suffix.lower() == ".pdf"

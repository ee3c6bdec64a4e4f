"""Load a board's garments, each with its cutout, slot, label, colour and nearest product."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image, ImageFilter

from ..errors import StyleFlowError
from ..images.colour import crop_centre, find_main_colour
from ..images.font import find_missing_characters
from ..images.io import ImageInput, get_image_name
from ..images.preprocessing import (
    STUDIO_GREY,
    WHITE,
    Colour,
    get_opaque_box,
    load_garment_image,
    load_masked_image,
    resize_and_pad,
)
from ..metadata.instruction import read_stored_instruction
from ..text.articles import remove_article
from ..text.instructions import get_garment_phrase
from ..text.slots import Slot, find_slot

if TYPE_CHECKING:
    from ..catalog import Catalog
    from ..scoring.compatibility import GarmentScorer

_THUMBNAIL_SIZE = (192, 256)
_MAX_ENLARGED_SIDE, _ENLARGEMENT = 256, 4
_SAVE_IMAGE_COUNTER = re.compile(r"_\d{5}_$")  # ComfyUI appends it to every file name


@dataclass
class Piece:
    image: Image.Image  # as loaded
    cutout: Image.Image  # RGBA, cropped to the garment; opaque if the backdrop is not plain
    slot: Slot
    label: str
    colour: Colour
    product: tuple[str, Image.Image] | None = None  # the name and thumbnail of the nearest one


class PieceLoader:
    """Loads each piece once, however many looks it is in."""

    def __init__(self, catalog: "Catalog | None", scorer: "GarmentScorer | None" = None) -> None:
        self._catalog, self._scorer = catalog, scorer
        # An image is kept with its piece, so that its id() is not reused.
        self._pieces: dict[tuple[object, str], tuple[ImageInput, Piece | None]] = {}
        self.errors: list[str] = []

    def load_look(self, sources: Sequence[ImageInput], labels: Sequence[str]) -> list[Piece]:
        pieces = map(self.load, sources, labels or itertools.repeat(""))
        return [piece for piece in pieces if piece]

    def load(
        self,
        source: ImageInput,
        label: str = "",
        slot: Slot | None = None,
        mask: ImageInput | None = None,
    ) -> Piece | None:
        """Return None for an unreadable image, and add the reason to `errors`."""
        key = id(source) if isinstance(source, Image.Image) else source, label
        if key not in self._pieces:
            self._pieces[key] = source, self._create_piece(source, label, slot, mask)
        return self._pieces[key][1]

    def _create_piece(
        self, source: ImageInput, label: str, slot: Slot | None, mask: ImageInput | None
    ) -> Piece | None:
        # The module imports SciPy, which would slow down --help.
        from ..images.cutout import cut_out_garment

        try:
            image = load_masked_image(source, mask)
        except StyleFlowError as error:
            self.errors.append(str(error))
            return None
        instruction = remove_article(get_garment_phrase(read_stored_instruction(source)))
        stem = _SAVE_IMAGE_COUNTER.sub("", Path(get_image_name(source, "")).stem)
        file_words = re.sub(r"[-_ ]+", " ", stem)
        descriptions = [text for text in (instruction, file_words, label) if find_slot(text)]
        slot = slot or next(map(find_slot, descriptions), None) or self._classify(image)
        label = label or next(itertools.filterfalse(find_missing_characters, descriptions), slot)
        if cutout := cut_out_garment(image, has_straps=slot in ("bag", "shoes")):
            cutout = cutout if image.mode == "RGBA" else _enlarge_small_cutout(cutout)
            cutout = cutout.crop(get_opaque_box(cutout))
        colour = find_main_colour(cutout or crop_centre(image), backdrop=STUDIO_GREY)
        label, product = label[0].upper() + label[1:], self._find_product(image, slot)
        return Piece(image, cutout or image.convert("RGBA"), slot, label, colour, product)

    def _classify(self, image: Image.Image) -> Slot:
        # Imported late: a board of named images needs no PyTorch.
        from ..scoring.compatibility import GarmentScorer

        device = "cpu" if self._catalog is None else self._catalog.device
        self._scorer = self._scorer or GarmentScorer(device)
        return self._scorer.classify(image)

    def _find_product(self, image: Image.Image, slot: Slot) -> tuple[str, Image.Image] | None:
        match = None if self._catalog is None else self._catalog.match_in_slot(image, slot)
        if match is None:
            return None
        name = match.path.stem
        if missing := find_missing_characters(name):
            self.errors.append(f"The name of {match.path}: the font cannot draw {missing}.")
            name = ""
        thumbnail = resize_and_pad(load_garment_image(match.path), _THUMBNAIL_SIZE, WHITE)
        return name, thumbnail.convert("RGBA")


def _enlarge_small_cutout(cutout: Image.Image) -> Image.Image:
    """Smooth the outline of a small RGBA image, whose pixels would show as steps on a page."""
    if max(cutout.size) > _MAX_ENLARGED_SIDE:
        return cutout
    size = _ENLARGEMENT * cutout.width, _ENLARGEMENT * cutout.height
    enlarged = cutout.convert("RGB").resize(size, Image.Resampling.LANCZOS)
    alpha = cutout.getchannel("A").resize(size, Image.Resampling.BICUBIC)
    blurred = alpha.filter(ImageFilter.GaussianBlur(0.7 * _ENLARGEMENT))
    enlarged.putalpha(blurred.point(lambda value: 4 * (value - 96)))  # steepened about its middle
    return enlarged

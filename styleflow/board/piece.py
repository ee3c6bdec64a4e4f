"""Load a board's garments, each with its cutout, slot, label, colour and nearest product."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image, ImageFilter

from ..cutout import cut_out_garment
from ..errors import StyleFlowError
from ..images.colour import find_main_colour
from ..images.font import find_missing_characters
from ..images.io import ImageInput, get_image_name
from ..images.preprocessing import (
    WHITE,
    Colour,
    get_opaque_box,
    load_garment_image,
    load_masked_image,
    resize_and_pad,
)
from ..metadata.instruction import is_generated, read_description, read_stored_instruction
from ..text.articles import remove_article
from ..text.categories import find_garment_noun
from ..text.instructions import get_garment_phrase
from ..text.slots import Slot, find_slot
from .bitmap import CompressedImage

if TYPE_CHECKING:
    from ..catalog import Catalog
    from ..scoring.compatibility import GarmentScorer

CONCEPT_MARK = "CONCEPT"
_MAX_SHORT_LABEL_LENGTH = 60
_THUMBNAIL_SIZE = (192, 256)
_MAX_ENLARGED_SIDE, _ENLARGEMENT = 256, 4
_SAVE_IMAGE_COUNTER = re.compile(r"_\d{5}_$")  # ComfyUI appends it to every file name


class Product(NamedTuple):
    """The catalogue's nearest product to a concept."""

    name: str
    thumbnail: CompressedImage | None


@dataclass(frozen=True)
class Piece:
    source: ImageInput
    cutout: CompressedImage  # cropped to the garment
    slot: Slot
    label: str
    colour: Colour
    mask: ImageInput | None = None
    is_concept: bool = False  # generated, unlike a garment that exists
    product: Product | None = None
    code: str = ""
    price: str = ""
    sizes: str = ""

    @property
    def details(self) -> str:
        return " · ".join(filter(None, (self.code, self.sizes)))

    @property
    def image(self) -> Image.Image:
        """The whole image. It is decoded on each access, so that a piece holds no pixels."""
        return load_masked_image(self.source, self.mask)

    @property
    def short_label(self) -> str:
        """The name beside the piece's swatch."""
        if len(self.label) <= _MAX_SHORT_LABEL_LENGTH:
            return self.label
        return (find_garment_noun(self.label) or self.slot).capitalize()


class PieceLoader:
    """Loads each piece once, however many looks it is in."""

    def __init__(self, catalog: "Catalog | None", scorer: "GarmentScorer | None" = None) -> None:
        self._catalog = catalog
        self._scorer = scorer or (None if catalog is None else catalog.scorer)
        # Each piece or error message is kept with its image, so that the id() is not reused.
        self._results: dict[Hashable, tuple[ImageInput, Piece | str]] = {}
        self.errors: list[str] = []

    def load(
        self,
        source: ImageInput,
        label: str = "",
        slot: Slot | None = None,
        mask: ImageInput | None = None,
        is_concept: bool | None = None,
        origin: str = "",
    ) -> Piece | None:
        """Return None for an unusable image, and add `origin` and the reason to `errors`.

        `slot` applies unless `label` names a garment. `is_concept` defaults to whether the image's
        metadata says that it was generated.
        """
        mask_key = None if mask is None else get_image_key(mask)
        key = get_image_key(source), label, slot, mask_key, is_concept
        if key not in self._results:
            try:
                result: Piece | str = self._create_piece(source, label, slot, mask, is_concept)
            except StyleFlowError as error:
                result = str(error)
            self._results[key] = source, result
        if isinstance(result := self._results[key][1], Piece):
            return result
        self.errors.append(f"{origin}: {result}" if origin else result)
        return None

    def _create_piece(
        self,
        source: ImageInput,
        label: str,
        slot: Slot | None,
        mask: ImageInput | None,
        is_concept: bool | None,
    ) -> Piece:
        cutout = cut_out_garment(source, mask)
        cutout = _enlarge_small_cutout(cutout) if mask is None else cutout
        cutout = cutout.crop(get_opaque_box(cutout))
        description, described_slot = describe_garment(source)
        slot = find_slot(label) or slot or described_slot or self._classify(source, mask)
        colour = read_description(source).colour or find_main_colour(cutout)
        words = label if find_slot(label) else description
        label = label.strip() or description or slot.capitalize()
        if is_concept is None:
            is_concept = is_generated(source)
        product = self._find_product(source, words) if is_concept else None
        compressed = CompressedImage.encode(cutout)
        return Piece(source, compressed, slot, label, colour, mask, is_concept, product)

    def _classify(self, source: ImageInput, mask: ImageInput | None) -> Slot:
        # Imported late: a board of named images needs no PyTorch.
        from ..scoring.compatibility import GarmentScorer

        self._scorer = self._scorer or GarmentScorer()
        return self._scorer.classify(load_masked_image(source, mask))

    def _find_product(self, image: ImageInput, words: str) -> Product | None:
        if self._catalog is None:
            return None
        if not (match := self._catalog.find_nearest(image, words)):
            return Product("Nothing close", None)
        name = match.label if self._catalog.path.is_file() else match.path.stem
        if missing := find_missing_characters(name):
            self.errors.append(f"The name of {match.path}: the font cannot draw {missing}.")
            name = ""
        thumbnail = resize_and_pad(load_garment_image(match.path), _THUMBNAIL_SIZE, WHITE)
        return Product(name, CompressedImage.encode(thumbnail))


def get_image_key(source: ImageInput) -> Hashable:
    """Equal for the same file or PIL image. An instruction is its own key."""
    return id(source) if isinstance(source, Image.Image) else Path(source)


def describe_garment(source: ImageInput) -> tuple[str, Slot | None]:
    """Return a label and a slot from the stored instruction, or else from the file name."""
    text = remove_article(get_garment_phrase(read_stored_instruction(source)))
    if not (slot := find_slot(text)):
        stem = _SAVE_IMAGE_COUNTER.sub("", Path(get_image_name(source, "")).stem)
        text = re.sub(r"[-_ ]+", " ", stem).strip()
        if not (slot := find_slot(text)):
            return "", None
        if len(set(filter(None, map(find_slot, text.split())))) > 1:
            slot = None  # a file name has no grammar: "jeans-top-view" is not a top
    if text.split()[0].islower():  # unlike "eBay"
        text = text[0].upper() + text[1:]
    return "" if find_missing_characters(text) else text, slot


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

"""Generation parameters, stored as JSON in a PNG text chunk."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from PIL import Image, PngImagePlugin
from pydantic import BeforeValidator, Field, ValidationError

from ..config.options import SamplingOptions
from ..config.validation import FrozenModel
from ..errors import StyleFlowError
from ..images.io import ImageInput, open_image
from ..storage.files import to_display_text

METADATA_KEY = "styleflow"


def _replace_surrogates(value: object) -> object:
    return to_display_text(value) if isinstance(value, str) else value


_DisplayText = Annotated[str, BeforeValidator(_replace_surrogates)]


class ImageMetadata(FrozenModel):
    """Holds file names and hashes only, no directories or seed pixels, since images are shared."""

    omit_if_unset = ("reference_digests", "best_of")

    format_version: Literal[1] = 1
    model: _DisplayText
    adapter: _DisplayText
    adapter_digest: str
    strength: float
    seed: _DisplayText
    seed_digest: str = Field(pattern="^[0-9a-f]+$")  # of the preprocessed seed's pixels
    start_digest: str | None = None
    reference_digests: tuple[str, ...] = ()
    instruction: str
    noise_seed: int
    best_of: int | None = None  # the candidate count, if the compatibility score selected it
    options: SamplingOptions


def attach_metadata(
    image: Image.Image, metadata: ImageMetadata, png_text: Mapping[str, str] | None = None
) -> Image.Image:
    return attach_png_text(image, {**(png_text or {}), METADATA_KEY: metadata.model_dump_json()})


def attach_png_text(image: Image.Image, png_text: Mapping[str, str]) -> Image.Image:
    """Make `image.save("x.png")` write `png_text`, unless that call passes its own `pnginfo`."""
    png_info = PngImagePlugin.PngInfo()
    for key, text in png_text.items():
        image.info[key] = text
        # Other chunks are tEXt where possible, as in the files of ComfyUI's Save Image.
        add_chunk = png_info.add_itxt if key == METADATA_KEY else png_info.add_text
        add_chunk(key, text)
    image.encoderinfo = {"pnginfo": png_info}  # Pillow has no public API for default save options
    return image


def read_metadata(path: Path) -> ImageMetadata:
    if metadata := find_metadata(path):
        return metadata
    raise StyleFlowError(
        f"{path} has no StyleFlow metadata that this version can read. "
        "Use the PNG as StyleFlow saved it, or update StyleFlow."
    )


def find_metadata(source: ImageInput) -> ImageMetadata | None:
    try:
        return ImageMetadata.model_validate_json(read_png_text(source, METADATA_KEY))
    except ValidationError:
        return None


def read_png_text(source: ImageInput, key: str) -> str:
    if isinstance(source, Image.Image):
        return source.info.get(key, "")
    with open_image(source) as image:
        return image.info.get(key, "")

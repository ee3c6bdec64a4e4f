"""Read the instruction that a PNG stores, and pass it on to the images derived from it."""

import json
import re
from pathlib import Path

from PIL import Image

from ..images.colour import format_hex
from ..images.io import ImageInput, get_image_name, load_image
from ..storage.hashing import hash_file, hash_pixels
from ..text.colours import parse_colour
from .graph import Description, trace_description
from .png import METADATA_KEY, attach_png_text, find_metadata, read_png_text

_INSTRUCTION_KEY, _COLOUR_KEY = "styleflow_instruction", "styleflow_colour"
_GENERATED_KEY = "styleflow_generated"
_GENERATING_NODE = re.compile(r'"class_type": ?"(StyleFlowLoader|VAEDecode)')


def read_description(source: ImageInput) -> Description:
    """Read StyleFlow's chunks or, without them, the graph that ComfyUI's Save Image wrote."""
    metadata = find_metadata(source)
    instruction = metadata.instruction if metadata else read_png_text(source, _INSTRUCTION_KEY)
    colour = parse_colour(read_png_text(source, _COLOUR_KEY))
    if metadata or instruction or colour:
        return Description(instruction, colour)
    return trace_description(read_png_text(source, "prompt"), Path(get_image_name(source, "")).name)


def read_stored_instruction(source: ImageInput) -> str:
    """Return an empty string if `source` stores no instruction."""
    return read_description(source).instruction


def is_generated(source: ImageInput) -> bool:
    """ComfyUI's Save Image stores its graph as "prompt"."""
    is_marked = find_metadata(source) or read_png_text(source, _GENERATED_KEY)
    return bool(is_marked or _GENERATING_NODE.search(read_png_text(source, "prompt")))


def attach_description(
    derived: Image.Image, source: ImageInput, description: Description, is_sampled: bool = False
) -> Image.Image:
    """Store `description` in an image derived from `source`, with the settings of `source`."""
    chunks = {_INSTRUCTION_KEY: description.instruction, _COLOUR_KEY: _format_hex(description)}
    if metadata := find_metadata(source):
        start_digest = hash_pixels(load_image(source))  # so that `again` refuses `derived`
        update = {"instruction": description.instruction, "start_digest": start_digest}
        chunks[METADATA_KEY] = metadata.model_copy(update=update).model_dump_json()
    elif is_sampled or is_generated(source):
        chunks[_GENERATED_KEY] = "true"
    return attach_png_text(derived, chunks)


def compute_fingerprint(path: Path, description: Description) -> str:
    """Return Load Garment's fingerprint, from which `trace_description` reads `description`."""
    return json.dumps([hash_file(path), description.instruction, _format_hex(description)])


def _format_hex(description: Description) -> str:
    return format_hex(description.colour) if description.colour else ""

"""Save images atomically with an embedded checksum, and recognize them later."""

import io
import zlib
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from ..batching import broadcast_batch_size
from ..errors import StyleFlowError
from ..storage import checksums
from ..storage.files import write_bytes
from ..storage.outputs import InputPaths, check_outputs
from .io import open_image
from .metadata import METADATA_KEY

_OUTPUT_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_PNG_HEADER_SIZE = 33  # the signature and the IHDR chunk
_XMP_PACKET = b'<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="%s"/>' % checksums.CHECKSUM_PLACEHOLDER


def save_image(image: Image.Image, path: Path) -> None:
    """Save in the format of the suffix of `path`. Only PNG preserves attached metadata."""
    check_image_suffix(path)
    image_format, buffer = _OUTPUT_FORMATS[path.suffix.lower()], io.BytesIO()
    if image_format == "PNG":
        image.save(buffer, image_format)
        write_bytes(path, _insert_checksum_chunk(buffer.getvalue()))
    else:
        image.save(buffer, image_format, quality=95, xmp=_XMP_PACKET)
        write_bytes(path, checksums.fill_checksum(buffer.getvalue()))


def list_numbered_paths(output: Path, count: int) -> list[Path]:
    """Return `output` for one image, and OUT-0, OUT-1 and so on for several."""
    check_image_suffix(output)
    if broadcast_batch_size(count=count) == 1:
        return [output]
    return [output.with_stem(f"{output.stem}-{index}") for index in range(count)]


def check_image_outputs(paths: Iterable[Path], inputs: InputPaths, overwrite: bool = False) -> None:
    """Apply `check_outputs` to the `paths` that `save_image` will write."""
    outputs = dict.fromkeys(paths, is_own_image)
    for path in outputs:
        check_image_suffix(path)
    check_outputs(outputs, inputs, overwrite)


def is_own_image(path: Path) -> bool:
    """Recognize an unedited file from `save_image`, or a generated PNG that has no checksum."""
    content = path.read_bytes()
    if checksums.has_checksum(content):
        return checksums.has_valid_checksum(content)
    try:
        with open_image(path) as image:
            return METADATA_KEY in image.info
    except StyleFlowError:
        return False


def check_image_suffix(path: Path) -> None:
    if path.suffix.lower() not in _OUTPUT_FORMATS or path.is_dir():
        raise StyleFlowError(f"{path} is not an image file name. End it in .png, .jpg or .webp.")


def _insert_checksum_chunk(png: bytes) -> bytes:
    data = b"Comment\0" + checksums.CHECKSUM_PLACEHOLDER
    prefix = png[:_PNG_HEADER_SIZE] + len(data).to_bytes(4, "big")
    chunk, suffix = b"tEXt" + data, png[_PNG_HEADER_SIZE:]
    filled = checksums.fill_checksum(prefix + chunk + bytes(4) + suffix)
    chunk = filled[len(prefix) : len(prefix) + len(chunk)]
    return prefix + chunk + zlib.crc32(chunk).to_bytes(4, "big") + suffix

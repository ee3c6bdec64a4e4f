"""Save images atomically, and check their paths beforehand."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from ..batching import broadcast_batch_size
from ..errors import StyleFlowError
from ..storage.files import atomic_write
from ..storage.outputs import InputPaths, check_outputs
from .preprocessing import composite_on_white

_OUTPUT_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}


def save_image(image: Image.Image, path: Path, kind: str = "") -> None:
    """Save in the format of the suffix of `path`. Only PNG preserves attached metadata."""
    check_image_suffix(path)
    image_format = _OUTPUT_FORMATS[path.suffix.lower()]
    if image_format == "JPEG" and image.mode == "RGBA":
        image = composite_on_white(image)
    with atomic_write(path, kind) as temp_path:
        image.save(temp_path, image_format, quality=95)


def list_numbered_paths(output: Path, count: int) -> list[Path]:
    """Return `output` for one image, and OUT-0, OUT-1 and so on for several."""
    check_image_suffix(output)
    if broadcast_batch_size(count=count) == 1:
        return [output]
    return [output.with_stem(f"{output.stem}-{index}") for index in range(count)]


def check_image_outputs(
    paths: Sequence[Path], kind: str, inputs: InputPaths, overwrite: bool = False
) -> None:
    """Apply `check_outputs` to the `paths` that `save_image` will write."""
    for path in paths:
        check_image_suffix(path)
    check_outputs(paths, kind, inputs, overwrite)


def check_image_suffix(path: Path) -> None:
    if path.suffix.lower() not in _OUTPUT_FORMATS or path.is_dir():
        raise StyleFlowError(f"{path} is not an image file name. End it in .png, .jpg or .webp.")

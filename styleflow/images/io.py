"""Load images as upright 8-bit sRGB with their alpha channel."""

import contextlib
import functools
import io
import os
import re
import struct
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from ..errors import StyleFlowError
from ..storage.ownership import OutputManifest

ImageInput = str | os.PathLike[str] | Image.Image

MAX_PIXELS = 260_000_000
IMAGE_SUFFIXES = set(".jpg .jpeg .jfif .png .webp .avif .heic .heif .tif .tiff .bmp .gif".split())
# Raster formats only: Pillow would pass an EPS file to Ghostscript.
_INPUT_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_NCLX_P3, _ICC_HEADER_BYTES = 12, 128  # ITU-T H.273's colour primaries code; ICC.1's header
_P3_COLORANTS = {  # XYZ, adapted to D50
    b"rXYZ": (0.51512, 0.24120, -0.00105),
    b"gXYZ": (0.29198, 0.69225, 0.04189),
    b"bXYZ": (0.15710, 0.06657, 0.78407),
}
_PIXEL_LIMIT_LOCK = threading.Lock()
# Hidden names, and the thumbnails, sidecars, snapshots and trash of Windows, macOS and NAS drives.
_SYSTEM_NAME = re.compile(
    r"(\.|~\$).*|@(eadir|__thumb|recycle|recently-snapshot|sharesnap|tmp)|[#~](recycle|snapshot)"
    r"|\$recycle\.bin|recycler|system volume information|__macosx|network trash folder|icon\r"
    r"|(eh)?thumbs\.db|desktop\.ini|.*(\.xmp|\.aae|zone\.identifier)",
    re.IGNORECASE,
)
CELL_KIND = "cell"  # a generated garment or prepared seed that `explore` or `outfit` saved
_LAYOUT_KINDS = ("explore", "outfit", "board")  # first word of a sheet's or board's kind


def load_image(source: ImageInput, min_side: int | None = None) -> Image.Image:
    """Return RGB, or RGBA if not opaque. With `min_side`, downscale while both sides reach it."""
    if isinstance(source, Image.Image):
        return _normalize_image(_apply_orientation(source), "the image", min_side)
    if not isinstance(source, str | os.PathLike):
        raise StyleFlowError(f"{type(source).__name__} is not an image. Pass a path or PIL image.")
    with open_image(source) as image:
        if min_side:
            image.draft(None, (min_side, min_side))
        return _normalize_image(_apply_orientation(decode_pixels(image)), str(source), min_side)


def decode_pixels(image: Image.Image) -> Image.Image:
    """Decode an image from `open_image`. Pillow checks a TIFF's size again at this point."""
    with _override_pixel_limit() if image.format == "TIFF" else contextlib.nullcontext():
        image.load()
    return image


def get_image_name(source: ImageInput, default: str) -> str:
    return default if isinstance(source, Image.Image) else str(source)


def is_image_input(value: object) -> bool:
    """Distinguish an image or its path from other text, such as an instruction."""
    return not isinstance(value, str) or os.path.splitext(value)[1].lower() in IMAGE_SUFFIXES


def list_image_files(directory: Path) -> tuple[list[str], list[str]]:
    """Return (images, other files) as relative paths. Skip system files and directory links."""
    if not directory.is_dir():
        raise StyleFlowError(f"{directory}: no such directory. Check the path.")
    image_names: list[str] = []
    other_names: list[str] = []
    for parent, subdirectories, filenames in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not _SYSTEM_NAME.fullmatch(name)]
        relative_parent = Path(parent).relative_to(directory).as_posix()
        prefix = "" if relative_parent == "." else f"{relative_parent}/"
        for name in filenames:
            if not _SYSTEM_NAME.fullmatch(name):
                is_image = name[name.rfind(".") :].lower() in IMAGE_SUFFIXES
                (image_names if is_image else other_names).append(prefix + name)
    if not image_names:
        raise StyleFlowError(f"{directory} contains no images. Add JPEG, PNG, WebP or HEIC files.")
    return sorted(image_names), sorted(other_names)


def list_product_files(
    directory: Path, output_directory: Path | None = None
) -> tuple[list[str], list[str]]:
    """Like `list_image_files`, without the unedited outputs of `explore`, `outfit` and `board`.

    Cells directly in `directory` are listed, unless it is the caller's `output_directory`.
    """
    read_manifest = functools.cache(lambda parent: OutputManifest(directory / parent))
    is_output_directory = output_directory and output_directory.resolve() == directory.resolve()

    def is_product(relative_path: str) -> bool:
        parent, _, name = relative_path.rpartition("/")
        kind = read_manifest(parent).find_kind(name)
        is_excluded_cell = kind == CELL_KIND and (parent or is_output_directory)
        return (kind or "").partition(" ")[0] not in _LAYOUT_KINDS and not is_excluded_cell

    image_names, other_names = (list(filter(is_product, n)) for n in list_image_files(directory))
    if not image_names:
        raise StyleFlowError(
            f"{directory} contains only outputs of explore, outfit or board. Add product photos, "
            "or name the subdirectory that has the generated garments."
        )
    return image_names, other_names


@contextlib.contextmanager
def open_image(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """Open `path` without decoding it. Decoding errors in the block become StyleFlowError."""
    try:
        with _override_pixel_limit():
            image = Image.open(path, formats=_get_input_formats())
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except StyleFlowError:
        raise
    except FileNotFoundError:
        raise StyleFlowError(f"{path}: no such file. Check the path.") from None
    except Image.DecompressionBombError:
        message = f"{path} exceeds the limit of {MAX_PIXELS // 10**6} megapixels. Downscale it."
        raise StyleFlowError(message) from None
    except UnidentifiedImageError:
        message = f"{path} is not an image. Use JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP or GIF."
        if Path(path).suffix.lower() in (".heic", ".heif") and "HEIF" not in _get_input_formats():
            message = f"{path} needs a HEIC decoder. Install the pillow-heif package, or use JPEG."
        raise StyleFlowError(message) from None
    except Exception as error:  # decoders raise many types for a malformed file
        message = f"{path} cannot be read as an image ({error}). Export or copy it again."
        raise StyleFlowError(message) from None


@functools.cache
def _get_input_formats() -> tuple[str, ...]:
    with contextlib.suppress(ImportError):  # ComfyUI does not depend on pillow-heif
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    return tuple(name for name in _INPUT_FORMATS if name in Image.OPEN)


@contextlib.contextmanager
def _override_pixel_limit() -> Iterator[None]:
    """Set Pillow's global limit to MAX_PIXELS temporarily: its default rejects 200 MP images."""
    with _PIXEL_LIMIT_LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        previous_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = previous_limit


def _apply_orientation(image: Image.Image) -> Image.Image:
    """Unlike `ImageOps.exif_transpose`, do not re-encode the tags: a mistyped one would raise."""
    image.load()  # a TIFF is transposed while it loads
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):
        return image  # viewers also ignore a malformed EXIF block
    method = _TRANSPOSE_BY_ORIENTATION.get(orientation)
    return image if method is None else image.transpose(method)


def _normalize_image(image: Image.Image, name: str, min_side: int | None) -> Image.Image:
    icc_profile = image.info.get("icc_profile")
    if not icc_profile and image.info.get("nclx_profile", {}).get("color_primaries") == _NCLX_P3:
        icc_profile = _create_display_p3_profile()
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        image = _convert_to_8_bit(image)
    colour_mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.mode != "CMYK":
        mode = f"{colour_mode}A" if image.has_transparency_data else colour_mode
        image = image if image.mode == mode else image.convert(mode)
    if min_side and (factor := min(image.size) // min_side) > 1:
        image = image.reduce(factor)
    alpha = image.getchannel("A") if "A" in image.mode else None
    if alpha is not None:
        image = image.convert(colour_mode)
    image = _convert_to_srgb(image, icc_profile, name) if icc_profile else image.convert("RGB")
    if alpha is not None and alpha.getextrema() != (255, 255):
        image.putalpha(alpha)
    image.info = {}
    return image


def _create_display_p3_profile() -> bytes:
    """Display P3 is sRGB with other primaries, so replace the colorant tags of sRGB's profile."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, xyz in _P3_COLORANTS.items():
        [offset] = struct.unpack_from(">I", profile, profile.index(tag, _ICC_HEADER_BYTES) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 2**16) for value in xyz))
    return bytes(profile)


def _convert_to_8_bit(image: Image.Image) -> Image.Image:
    """Rescale 16-bit or float greyscale. Pillow's `convert` would clip the values at 255."""
    pixels = np.asarray(image)
    if image.mode == "F":
        max_value = 1 if pixels.max() <= 1 else 255
    else:  # array libraries save masks and 8-bit values in wider integer types
        max_value = 255 if pixels.max() <= 255 else 65535
    scaled = (pixels * np.float32(255 / max_value)).round().clip(0, 255)
    converted = Image.fromarray(scaled.astype(np.uint8))
    if "transparency" in image.info:
        converted.putalpha(Image.fromarray(pixels != image.info["transparency"]))
    return converted


def _convert_to_srgb(image: Image.Image, icc_profile: bytes, name: str) -> Image.Image:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(icc_profile))
        # Editors often keep the old profile when they convert a file to or from greyscale.
        if source.profile.xcolor_space.strip() != {"L": "GRAY"}.get(image.mode, image.mode):
            return image.convert("RGB")
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(source, srgb, image.mode, "RGB").apply(image)
    except (OSError, ImageCms.PyCMSError) as error:
        message = f"{name} has a corrupt ICC profile ({error}). Export it again as sRGB."
        raise StyleFlowError(message) from None

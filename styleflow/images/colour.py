"""Conversion between sRGB and CIELAB (D65), and a garment's main colour."""

import numpy as np
from PIL import Image, ImageOps

from ..text.colours import NAMED_COLOURS
from .masks import MASK_THRESHOLD
from .preprocessing import Colour

# Linear sRGB -> XYZ, with each row divided by the white point.
_RGB_TO_XYZ = np.array(
    [
        [0.433953, 0.376219, 0.189828],
        [0.212671, 0.715160, 0.072169],
        [0.017758, 0.109477, 0.872765],
    ],
    np.float32,
)
_XYZ_TO_LAB = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]], np.float32)
_LAB_OFFSET = np.array([16, 0, 0], np.float32)
_KNEE = 6 / 29  # CIELAB's transfer function is linear below this value, and a cube root above
_SHADING_WEIGHTS = np.array([0.5, 1, 1], np.float32)  # folds change lightness more than chroma
_CENTRE_MARGIN = 0.3  # of the shorter side
_MAX_SAMPLE_COUNT = 1024
_MAIN_COLOUR_RADIUS, _BACKDROP_TOLERANCE = 12, 4


def rgb_to_lab(rgb: np.ndarray | Colour) -> np.ndarray:
    """`rgb` has values from 0 to 255 along its last axis."""
    encoded: np.ndarray = np.asarray(rgb, np.float32) / 255
    curve: np.ndarray = (encoded + 0.055) / 1.055
    linear: np.ndarray = np.where(encoded > 0.04045, curve**2.4, encoded / 12.92)
    xyz: np.ndarray = linear @ _RGB_TO_XYZ.T
    line: np.ndarray = xyz / (3 * _KNEE**2) + 4 / 29
    roots = np.where(xyz > _KNEE**3, np.cbrt(xyz), line)
    return roots @ _XYZ_TO_LAB.T - _LAB_OFFSET


def lab_to_rgb(lab: np.ndarray) -> np.ndarray:
    """Return floats from 0 to 255. A colour outside sRGB's gamut is clipped."""
    roots = (lab + _LAB_OFFSET) @ np.linalg.inv(_XYZ_TO_LAB).T
    line = 3 * _KNEE**2 * (roots - 4 / 29)
    xyz = np.where(roots > _KNEE, roots**3, line)
    linear = (xyz @ np.linalg.inv(_RGB_TO_XYZ).T).clip(0, 1)
    curve = 1.055 * linear ** (1 / 2.4) - 0.055
    return 255 * np.where(linear > 0.0031308, curve, 12.92 * linear)


def compute_fabric_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The distance between CIELAB colours, with lightness weighted less than chroma."""
    return np.linalg.norm((first - second) * _SHADING_WEIGHTS, axis=-1)


def find_main_colour(image: Image.Image, backdrop: Colour | None = None) -> Colour:
    """Return the most frequent opaque colour, other than `backdrop`. A mean could be a blend."""
    pixels = np.asarray(image.convert("RGBA").resize((128, 128), Image.Resampling.NEAREST))
    pixels = pixels[pixels[..., 3] >= min(MASK_THRESHOLD, pixels[..., 3].max()), :3]
    if backdrop:
        is_garment = np.abs(pixels - np.array(backdrop)).max(axis=1) > _BACKDROP_TOLERANCE
        pixels = pixels[is_garment] if is_garment.any() else pixels
    pixels = pixels[np.linspace(0, len(pixels) - 1, _MAX_SAMPLE_COUNT).astype(int)]
    lab = rgb_to_lab(pixels)
    is_near = compute_fabric_distance(lab[:, None], lab) < _MAIN_COLOUR_RADIUS
    mode_index = int(is_near.sum(axis=1).argmax())
    median: np.ndarray = np.median(pixels[is_near[mode_index]], axis=0)
    red, green, blue = median.round().astype(int).tolist()
    return red, green, blue


def crop_centre(image: Image.Image) -> Image.Image:
    """Return the part that is taken to be the garment when it cannot be cut out."""
    return ImageOps.crop(image, int(_CENTRE_MARGIN * min(image.size)))


def find_colour_name(colour: Colour) -> str:
    named = rgb_to_lab(np.array(list(NAMED_COLOURS.values())))
    return list(NAMED_COLOURS)[np.linalg.norm(named - rgb_to_lab(colour), axis=1).argmin()]


def format_hex(colour: Colour) -> str:
    return f"#{bytes(colour).hex().upper()}"

"""Conversion between sRGB and CIELAB (D65), and a garment's main colour."""

import numpy as np
from PIL import Image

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
_MAX_SAMPLE_COUNT = 1024
_MAIN_COLOUR_RADIUS = 12
_PATTERN_DISTANCE, _MIN_PATTERN_FRACTION = 15, 0.04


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


def compute_chroma_error(lab: np.ndarray, main_lab: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the chroma that shading of `main_lab` does not explain, and its relative length."""
    # Shading scales both L + 16 and chroma by one factor.
    residual = lab[..., 1:] - main_lab[1:] * np.minimum((lab[..., :1] + 16) / (main_lab[0] + 16), 1)
    tolerance = 1 + np.linalg.norm(main_lab[1:]) / 100  # a saturated fabric varies more
    return residual, np.linalg.norm(residual, axis=-1) / tolerance


def find_main_colour(image: Image.Image) -> Colour:
    """Return the most frequent opaque colour. A mean could be a blend."""
    pixels = _sample_opaque_pixels(image)
    pixels = pixels[np.linspace(0, len(pixels) - 1, _MAX_SAMPLE_COUNT).astype(int)]
    lab = rgb_to_lab(pixels)
    is_near = compute_fabric_distance(lab[:, None], lab) < _MAIN_COLOUR_RADIUS
    mode_index = int(is_near.sum(axis=1).argmax())
    median: np.ndarray = np.median(pixels[is_near[mode_index]], axis=0)
    red, green, blue = median.round().astype(int).tolist()
    return red, green, blue


def is_patterned(image: Image.Image) -> bool:
    lab, main_lab = rgb_to_lab(_sample_opaque_pixels(image)), rgb_to_lab(find_main_colour(image))
    is_other_colour = compute_fabric_distance(lab, main_lab) > _PATTERN_DISTANCE
    return bool(is_other_colour.mean() > _MIN_PATTERN_FRACTION)


def _sample_opaque_pixels(image: Image.Image) -> np.ndarray:
    pixels = np.asarray(image.resize((128, 128), Image.Resampling.NEAREST).convert("RGBA"))
    return pixels[pixels[..., 3] >= min(MASK_THRESHOLD, pixels[..., 3].max()), :3]


def format_hex(colour: Colour) -> str:
    return f"#{bytes(colour).hex().upper()}"

"""Random inputs, which miss every cache."""

import uuid
from pathlib import Path

import numpy as np
from PIL import Image

from styleflow.config.sizes import Size
from styleflow.examples import resolve_example_path
from styleflow.images.io import load_image

PRODUCT_PHOTO = Path("examples/capsule/blue-sweater.png")
PHONE_PHOTO = Path("examples/phone/sweater-on-floor.jpg")


def write_garment_photo(directory: Path, size: Size, source: Path = PRODUCT_PHOTO) -> Path:
    """Write the example `source` as a new JPEG, with a random gain for each channel."""
    directory.mkdir(exist_ok=True)
    path, gain = directory / f"sweater-{uuid.uuid4().hex}.jpg", np.random.uniform(0.9, 1.05, 3)
    table = np.outer(gain, np.arange(256)).clip(0, 255).astype(int).ravel().tolist()
    load_image(resolve_example_path(source)).point(table).resize(size).save(path, quality=95)
    return path


def write_random_table(path: Path, row_count: int = 16) -> Path:
    """Write a CSV of pairs, and one random image for each row."""
    lines = ["seed,target,category,instruction"]
    for row in range(row_count):
        pixels = np.random.default_rng().integers(256, size=(8, 6, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((64, 64)).save(path.parent / f"{row}.jpg")
        lines.append(f"{(row + 1) % row_count}.jpg,{row}.jpg,jeans,An image of blue jeans")
    path.write_text("\n".join(lines), encoding="utf-8")
    return path

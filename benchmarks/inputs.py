"""Random inputs, which miss every cache."""

from pathlib import Path

import numpy as np
from PIL import Image


def write_random_image(path: Path, size: tuple[int, int]) -> str:
    pixels = np.random.default_rng().integers(256, size=(8, 6, 3), dtype=np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC).save(path)
    return str(path)


def write_random_table(
    path: Path, row_count: int, image_count: int, size: tuple[int, int] = (64, 64), split: str = ""
) -> Path:
    """Write a CSV of pairs and its images. The instruction changes every ten rows."""
    for index in range(image_count):
        write_random_image(path.parent / f"{index}.jpg", size)
    with path.open("w", encoding="utf-8") as file:
        file.write("seed,target,category,split,instruction\n")
        for row in range(row_count):
            seed, target = (row + row // image_count + 1) % image_count, row % image_count
            instruction = f"An image of blue jeans in style {row // 10}"
            file.write(f"{seed}.jpg,{target}.jpg,jeans,{split},{instruction}\n")
    return path

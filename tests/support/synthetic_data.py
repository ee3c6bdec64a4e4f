"""Synthetic garment images, and datasets of them."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

COLOURS = {
    "red": (200, 40, 40),
    "blue": (40, 70, 190),
    "green": (40, 140, 70),
    "black": (25, 25, 25),
}
_POLYGONS = {
    "top": [(10, 14), (54, 14), (60, 40), (48, 40), (46, 56), (18, 56), (16, 40), (4, 40)],
    "trousers": [(20, 8), (44, 8), (48, 88), (35, 88), (32, 30), (29, 88), (16, 88)],
    "skirt": [(22, 14), (42, 14), (54, 60), (10, 60)],
}


def create_garment_image(category, colour, index=0):
    """`index` seeds a jitter of the outline and the colour, so each index is a distinct image."""
    rng = np.random.default_rng(index)
    polygon = np.array(_POLYGONS[category])
    polygon = polygon + rng.integers(-3, 4, polygon.shape)
    fill = tuple(COLOURS[colour] + rng.integers(-20, 20, 3))
    image = Image.new("RGB", (64, 96), (240, 240, 240))
    ImageDraw.Draw(image).polygon(polygon.ravel().tolist(), fill)
    return image


def create_pair_rows(directory, row_count, suffix=".png"):
    """Return the rows of a table of pairs, and save their images in `directory`/img."""
    (directory / "img").mkdir(parents=True, exist_ok=True)
    rows = []
    for index in range(row_count):
        colour, category = list(COLOURS)[index % 4], ("trousers", "skirt")[index // 4 % 2]
        row = {
            "seed": f"img/{index}{suffix}",
            "target": f"img/{1000 + index}{suffix}",
            "category": category,
            "high": f"An image of {colour} {category} with pleat {index}",
            "medium": f"{colour} {category}",
        }
        create_garment_image("top", colour, index).save(directory / row["seed"])
        create_garment_image(category, colour, index).save(directory / row["target"])
        rows.append(row)
    return rows


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def create_benchmark(directory, train=8, valid=2, test=12):
    """Write a dataset in the paper's layout, with the given number of pairs in each split."""
    rows = iter(create_pair_rows(directory, train + valid + test, ".jpg"))
    for split, row_count in {"train": train, "valid": valid, "test": test}.items():
        if row_count:
            table = [_to_benchmark_row(next(rows), split) for _ in range(row_count)]
            write_table(directory / "files" / f"{split}.csv", table)
    return directory


def _to_benchmark_row(row, split):
    category = row["category"]
    benchmark_row = {
        "tshirt": Path(row["seed"]).stem,
        "positive_pant": Path(row["target"]).stem,
        "detailed": row["high"],
        "medium": f"Generate an image of  {row['medium']}",  # the real files have double spaces
        "low": f"Generate an image of {category}",
        "empty": " ",
    }
    if split == "test":
        return benchmark_row | {"Type_New": category.title()}
    template = f"A photo of a {category.title()}, on white background, high quality."
    return benchmark_row | {"dif": template}


def max_pixel_diff(actual, expected):
    """Return the largest absolute difference between two images' 8-bit pixel values."""
    return int(np.abs(np.asarray(actual, int) - np.asarray(expected, int)).max())

"""A small shop's table, and a stand-in for SigLIP."""

import numpy as np
import torch

from styleflow.scoring.colour import COLOUR
from styleflow.scoring.colour_names import compute_swatch_logits
from styleflow.scoring.compatibility import CompatibilityHead, GarmentScorer
from tests.support.synthetic_data import COLOURS, create_garment_image, write_table

CATEGORIES = ("shirt", "trousers", "skirt", "dress", "blazer", "boots", "bag", "belt")


class PixelEncoder:
    """Embeds an image as its 16x16 pixels, which have SigLIP's width."""

    def embed_images(self, images):
        pixels = np.stack([np.asarray(image.convert("RGB").resize((16, 16))) for image in images])
        return torch.nn.functional.normalize(torch.tensor(pixels).flatten(1) - 239.0)

    def embed_text(self, text):
        return torch.zeros(768)


def use_pixel_encoder(monkeypatch):
    monkeypatch.setattr(GarmentScorer, "encoder", PixelEncoder())
    monkeypatch.setattr(  # the packaged classifier has learned SigLIP's embeddings
        CompatibilityHead, "compute_family_logits", lambda _, x: compute_swatch_logits(x[:, COLOUR])
    )


def create_shop_rows(directory, categories=CATEGORIES):
    """Return a row for each category in each colour, and save its image in `directory`."""
    rows = []
    for category in categories:
        for colour in COLOURS:
            product_id = f"{colour}-{category}"
            shape = category if category in ("trousers", "skirt") else "top"
            create_garment_image(shape, colour, len(rows)).save(directory / f"{product_id}.png")
            row = {"id": product_id, "name": f"{colour} {category}", "category": category}
            rows.append(row | {"image": f"{product_id}.png", "stock": "3", "colourway": product_id})
    return rows


def write_shop(directory, rows):
    write_table(directory / "shop.csv", rows)
    return directory / "shop.csv"

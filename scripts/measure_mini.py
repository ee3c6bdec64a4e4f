"""Measure Mini's category accuracy, colour accuracy and colour distance for "matching"."""

import itertools
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import tyro
from PIL import Image

from styleflow import StyleFlow
from styleflow.cli.common import OutputPath
from styleflow.data.dataset import load_pairs
from styleflow.data.subsampling import subsample_evenly
from styleflow.images.colour import compute_fabric_distance, find_main_colour, rgb_to_lab
from styleflow.images.cutout import cut_out_garment
from styleflow.images.grid import make_grid
from styleflow.images.io import load_image
from styleflow.images.output import save_image
from styleflow.scoring.compatibility import compute_logits
from styleflow.text.colours import NAMED_COLOURS

from .train_compatibility import load_products, train_classifier

_NOUNS = {
    "top": "t-shirt, shirt, sweater, blouse, hoodie",
    "trousers": "trousers, wide-leg trousers, slim trousers, leggings, cropped trousers",
    "skirt": "skirt, midi skirt, mini skirt, pleated skirt, maxi skirt",
    "dress": "dress, midi dress, maxi dress, mini dress, shirt dress",
    "jacket": "jacket, blazer, coat, trench coat, puffer jacket",
    "shoes": "ankle boots, sneakers, loafers, sandals, pumps",
    "bag": "bag, tote bag, shoulder bag, handbag, crossbody bag",
}
_COLOURS = "black white beige brown red yellow green olive blue navy pink purple".split()
_COLOUR_KIND_COUNT = 5  # the first kinds, which are clothes
_IMAGES_PER_KIND, _MATCHING_PER_KIND = 30, 5


@dataclass
class Settings:
    outfits: tyro.conf.Positional[Path]
    """The compatibility head's table. Its products train and test the classifier of kinds."""
    pairs: tyro.conf.Positional[Path]
    """The pairs whose seeds are used."""
    output: OutputPath
    """A contact sheet, with one row for each kind."""
    model: str = "mini"
    split: str = "test"


def measure_kinds(model: StyleFlow, outfits: Path, rows: list[list[Image.Image]]) -> None:
    products, kinds = load_products(outfits), list(_NOUNS)
    labels = torch.tensor([kinds.index(c) if c in kinds else -1 for c in products.categories])
    is_train = torch.tensor([split == "train" for split in products.splits])
    train, held_out = is_train & (labels >= 0), ~is_train & (labels >= 0)
    torch.manual_seed(0)
    weights = train_classifier(products.embeddings[train], labels[train], len(kinds))
    real_accuracies, accuracies = list[float](), list[float]()
    for label, images in enumerate(rows):
        real_embeddings = products.embeddings[held_out & (labels == label)]
        for embeddings, values in (
            (real_embeddings, real_accuracies),
            (model.scorer.encoder.embed_images(images), accuracies),
        ):
            predicted = compute_logits(embeddings, weights).argmax(dim=1)
            values.append(float((predicted == label).float().mean()))
        print(f"{kinds[label]}: {accuracies[-1]:.1%}, real images {real_accuracies[-1]:.1%}")
    print(
        f"category accuracy: {np.mean(accuracies):.1%}, real images {np.mean(real_accuracies):.1%}"
    )


def measure_named_colours(rows: list[list[Image.Image]]) -> None:
    """A colour is correct if the garment's main colour is nearer to it than to the other names."""
    named_lab = rgb_to_lab(np.array([NAMED_COLOURS[name] for name in _COLOURS]))
    errors, image_count = [], _COLOUR_KIND_COUNT * len(_COLOURS)
    for images in rows[:_COLOUR_KIND_COUNT]:
        for name, image in zip(_COLOURS, images, strict=False):
            nearest = _COLOURS[
                compute_fabric_distance(named_lab, _compute_main_lab(image)).argmin()
            ]
            if nearest != name:
                errors.append(f"{name} as {nearest}")
    print(f"colour accuracy: {1 - len(errors) / image_count:.1%}; errors: {', '.join(errors)}")


def measure_matching(seeds: list[str], images: list[Image.Image]) -> None:
    seed_colours = np.array([_compute_main_lab(load_image(seed)) for seed in seeds])
    colours = np.array(list(map(_compute_main_lab, images)))
    distances = np.linalg.norm(colours[:, None] - seed_colours, axis=-1)
    paired = distances.diagonal().mean()
    unpaired = distances[~np.eye(len(seeds), dtype=bool)].mean()
    print(f"matching: CIE76 {paired:.1f} to its seed, {unpaired:.1f} to the other seeds")


def _compute_main_lab(image: Image.Image) -> np.ndarray:
    return rgb_to_lab(find_main_colour(cut_out_garment(image) or image))


def main(arguments: list[str]) -> None:
    settings = tyro.cli(Settings, args=arguments, description=__doc__)
    pairs = load_pairs([settings.pairs]).get_split(settings.split)
    seed_count = _MATCHING_PER_KIND * len(_NOUNS)
    seeds = subsample_evenly(list(dict.fromkeys(pair.seed for pair in pairs)), seed_count)
    if len(seeds) < seed_count:
        sys.exit(f"--split {settings.split} has {len(seeds)} seeds, and {seed_count} are needed.")
    model = StyleFlow.load(settings.model)
    rows, matching = [], []
    for index, nouns in enumerate(text.split(", ") for text in _NOUNS.values()):
        colours = _COLOURS + [""] * (_IMAGES_PER_KIND - len(_COLOURS))
        texts = [f"{c} {noun}".strip() for c, noun in zip(colours, itertools.cycle(nouns))]
        texts += [f"matching {noun}" for noun in nouns]
        matching_seeds = seeds[index * _MATCHING_PER_KIND :][:_MATCHING_PER_KIND]
        images = model.generate(seeds[:_IMAGES_PER_KIND] + matching_seeds, texts, 100 * index)
        rows.append(images[:_IMAGES_PER_KIND])
        matching += images[_IMAGES_PER_KIND:]
    save_image(make_grid([image for row in rows for image in row], len(rows[0])), settings.output)
    measure_named_colours(rows)
    measure_matching(seeds, matching)
    measure_kinds(model, settings.outfits, rows)


if __name__ == "__main__":
    main(sys.argv[1:])

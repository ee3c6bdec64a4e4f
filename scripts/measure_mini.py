"""Measure whether Mini follows the kind, the colour and the seed that it is given."""

import itertools
from pathlib import Path

import numpy as np
import tyro
from PIL import Image

from styleflow import StyleFlow
from styleflow.cli.common import OutputPath
from styleflow.data.dataset import load_pairs
from styleflow.data.pair import Pair
from styleflow.data.subsampling import subsample_evenly
from styleflow.images.colour import compute_fabric_distance, rgb_to_lab
from styleflow.images.grid import make_grid
from styleflow.images.io import load_image
from styleflow.images.output import save_image
from styleflow.images.segmentation import compute_garment_colour
from styleflow.text.colours import NAMED_COLOURS
from styleflow.text.slots import find_slot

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


def measure_slots(model: StyleFlow, rows: list[list[Image.Image]]) -> None:
    accuracies = [
        np.mean([model.scorer.classify(image) == find_slot(kind) for image in images])
        for kind, images in zip(_NOUNS, rows, strict=True)
    ]
    details = ", ".join(f"{k} {value:.0%}" for k, value in zip(_NOUNS, accuracies, strict=True))
    print(f"slot accuracy: {np.mean(accuracies):.1%}; {details}")


def measure_named_colours(rows: list[list[Image.Image]]) -> None:
    """A colour is correct if the garment is nearer to it than to the other names."""
    named_lab = rgb_to_lab(np.array([NAMED_COLOURS[name] for name in _COLOURS]))
    errors, image_count = [], _COLOUR_KIND_COUNT * len(_COLOURS)
    for images in rows[:_COLOUR_KIND_COUNT]:
        for name, image in zip(_COLOURS, images, strict=False):
            index = compute_fabric_distance(named_lab, compute_garment_lab(image)).argmin()
            if _COLOURS[index] != name:
                errors.append(f"{name} as {_COLOURS[index]}")
    print(f"colour accuracy: {1 - len(errors) / image_count:.1%}; errors: {', '.join(errors)}")


def measure_matching(seeds: list[str], images: list[Image.Image]) -> None:
    seed_colours = np.array([compute_garment_lab(load_image(seed)) for seed in seeds])
    colours = np.array(list(map(compute_garment_lab, images)))
    distances = np.linalg.norm(colours[:, None] - seed_colours, axis=-1)
    paired = distances.diagonal().mean()
    unpaired = distances[~np.eye(len(seeds), dtype=bool)].mean()
    print(f"matching: CIE76 {paired:.1f} to its seed, {unpaired:.1f} to the other seeds")


def measure_seed_auc(model: StyleFlow, pairs: list[Pair]) -> None:
    """How often a seed scores higher with its own output than with another seed's."""
    seeds = [load_image(pair.seed) for pair in pairs]
    outputs = model.generate(seeds, [pair.low for pair in pairs])
    scores = model.scorer.head.score(*map(model.scorer.get_features, (seeds, outputs)))
    win_count = (scores < scores.diag()[:, None]).sum()
    print(f"seed AUC: {win_count / (len(pairs) * (len(pairs) - 1)):.3f}")


def compute_garment_lab(image: Image.Image) -> np.ndarray:
    return rgb_to_lab(compute_garment_colour(image))


def main(data: Path, /, output: OutputPath, model: str = "mini", split: str = "test") -> None:
    """`output` is a contact sheet, with one row for each kind."""
    pairs, pipeline = load_pairs([data]).get_split(split), StyleFlow.load(model)
    seed_count = _MATCHING_PER_KIND * len(_NOUNS)
    seeds = subsample_evenly(list(dict.fromkeys(pair.seed for pair in pairs)), seed_count)
    rows, matching = [], []
    for index, nouns in enumerate(text.split(", ") for text in _NOUNS.values()):
        colours = _COLOURS + [""] * (_IMAGES_PER_KIND - len(_COLOURS))
        texts = [f"{c} {noun}".strip() for c, noun in zip(colours, itertools.cycle(nouns))]
        texts += [f"matching {noun}" for noun in nouns]
        matching_seeds = seeds[index * _MATCHING_PER_KIND :][:_MATCHING_PER_KIND]
        images = pipeline.generate(seeds[:_IMAGES_PER_KIND] + matching_seeds, texts, 100 * index)
        rows.append(images[:_IMAGES_PER_KIND])
        matching += images[_IMAGES_PER_KIND:]
    save_image(make_grid([image for row in rows for image in row], len(rows[0])), output)
    measure_named_colours(rows)
    measure_matching(seeds, matching)
    measure_slots(pipeline, rows)
    measure_seed_auc(pipeline, pairs)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)

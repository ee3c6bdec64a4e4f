"""Measure recolouring, and save redraws: `python -m scripts.measure_edits DATA SHEET`."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from styleflow import StyleFlow, StyleFlowError
from styleflow.data.dataset import load_pairs
from styleflow.data.subsampling import subsample_evenly
from styleflow.images.colour import rgb_to_lab
from styleflow.images.grid import make_grid
from styleflow.images.output import save_image
from styleflow.images.segmentation import compute_garment_colour, segment_garment
from styleflow.tasks.recolour import recolour_garment

_RECOLOUR_COUNT, _REDRAW_COUNT, _REDRAW_NOISE_SEED = 30, 12, 1000


def measure_recolouring(images: list[Image.Image]) -> None:
    """Masks and colours come from the evaluation's segmentation, not from recolouring's own."""
    rng, overlaps, errors = np.random.default_rng(0), [], []
    for image in images:
        red, green, blue = rng.integers(20, 220, 3).tolist()
        try:
            result = recolour_garment(image, (red, green, blue))
        except StyleFlowError:
            continue
        before, after = (segment_garment(np.asarray(item))[0] for item in (image, result))
        overlaps.append((before & after).sum() / (before | after).sum())
        offset = rgb_to_lab(compute_garment_colour(result)) - rgb_to_lab((red, green, blue))
        errors.append(np.linalg.norm(offset))
    print(f"recoloured {len(errors)} of {len(images)} without an error")
    print(f"mask IoU: median {np.median(overlaps):.3f}, minimum {min(overlaps):.3f}")
    print(f"CIE76 error: median {np.median(errors):.1f}, maximum {max(errors):.1f}")


def main(data_path: str, sheet_path: str) -> None:
    pairs = subsample_evenly(load_pairs([data_path]).get_split("test"), _RECOLOUR_COUNT)
    seeds, texts = [pair.seed for pair in pairs], [pair.medium for pair in pairs]
    generate = StyleFlow.load("mini").generate
    images = generate(seeds, texts)
    measure_recolouring(images)
    starts, mask = images[:_REDRAW_COUNT], Image.new("L", images[0].size)
    mask.paste(255, (0, mask.height // 2, *mask.size))
    inputs = seeds[:_REDRAW_COUNT], texts[:_REDRAW_COUNT], _REDRAW_NOISE_SEED
    redrawn = generate(*inputs, start=starts, redraw=mask)
    save_image(make_grid(starts + redrawn, _REDRAW_COUNT), Path(sheet_path))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Measure denoise, redraw and seed_guidance on Mini: `python -m scripts.measure_controls DATA`."""

import sys

import numpy as np
from PIL import Image

from styleflow import StyleFlow
from styleflow.data.dataset import load_pairs
from styleflow.data.subsampling import subsample_evenly
from styleflow.runtime.devices import select_device
from styleflow.scoring.siglip import SiglipEncoder

from .common import compute_psnr

_PAIR_COUNT, _VARIATION_NOISE_SEED = 16, 1000


def main(data_path: str) -> None:
    pairs = subsample_evenly(load_pairs([data_path]).get_split("test"), _PAIR_COUNT)
    generate, siglip = StyleFlow.load("mini").generate, SiglipEncoder(select_device())
    seeds, high, low = ([getattr(pair, name) for pair in pairs] for name in ("seed", "high", "low"))
    for level, texts in {"low": low, "high": high}.items():
        originals = generate(seeds, texts)
        embeddings = siglip.embed_images(originals)
        for denoise in (0.25, 0.5, 0.75):
            varied = generate(seeds, texts, _VARIATION_NOISE_SEED, start=originals, denoise=denoise)
            similarity = (siglip.embed_images(varied) * embeddings).sum(dim=1).mean()
            psnr = compute_psnr(varied, originals)
            print(f"{level}, denoise {denoise}: similarity {similarity:.3f}, {psnr:.1f} dB")
    mask = Image.new("L", originals[0].size)
    middle = mask.height // 2
    mask.paste(255, (0, middle, *mask.size))
    redrawn = generate(seeds, high, _VARIATION_NOISE_SEED, start=originals, redraw=mask)
    changed = (np.array(redrawn) != np.array(originals)).any(axis=3)
    outside, inside = changed[:, :middle].mean(), changed[:, middle:].mean()
    print(f"redraw: {outside:.0%} of pixels change outside the mask, {inside:.0%} inside")
    for guidance in (0.5, 1, 2):
        matched = np.array(generate(seeds, low, seed_guidance=guidance), float)
        swapped = np.array(generate(seeds[::-1], low, seed_guidance=guidance), float)
        change = np.abs(matched - swapped).mean()
        print(f"seed guidance {guidance}: another seed changes a pixel by {change:.1f} of 255")


if __name__ == "__main__":
    main(sys.argv[1])

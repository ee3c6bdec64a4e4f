"""Edit 20 generated garments, save them beside their edits, and measure the change of colour."""

import numpy as np
import tyro

from styleflow import StyleFlow
from styleflow.cli.common import OutputPath
from styleflow.images.grid import add_caption, make_grid
from styleflow.images.output import save_image

from .measure_mini import compute_garment_lab

# (instruction, word, replacement). Only the last five change the colour.
_EDITS = (
    ("a camel mini skirt", "mini", "maxi"),
    ("a navy pleated maxi skirt", "maxi", "mini"),
    ("a green mini dress", "mini", "maxi"),
    ("a burgundy maxi dress", "maxi", "mini"),
    ("beige linen trousers", "trousers", "shorts"),
    ("a yellow short-sleeved blouse", "short-sleeved", "long-sleeved"),
    ("a grey long-sleeved sweater", "long-sleeved", "sleeveless"),
    ("a red sleeveless top", "sleeveless", "long-sleeved"),
    ("a light blue long-sleeved shirt", "long-sleeved", "short-sleeved"),
    ("a black sleeveless midi dress", "sleeveless", "long-sleeved"),
    ("olive trousers", "trousers", "cargo trousers with side pockets"),
    ("khaki shorts", "shorts", "cargo shorts with flap pockets"),
    ("a brown shirt", "shirt", "shirt with chest pockets"),
    ("a pink jacket", "jacket", "jacket with patch pockets"),
    ("a blue denim mini skirt", "skirt", "skirt with front pockets"),
    ("a camel coat", "camel", "navy"),
    ("black ankle boots", "black", "brown"),
    ("a red t-shirt", "red", "green"),
    ("grey wide-leg trousers", "grey", "burgundy"),
    ("a brown tote bag", "brown", "blue"),
)
_COLOUR_EDIT_COUNT = 5


def main(seed: str, /, output: OutputPath, model: str = "mini") -> None:
    pipeline, tiles, distances = StyleFlow.load(model), [], []
    picks = pipeline.generate(seed, [text for text, *_ in _EDITS], noise_seed=1000)
    for pick, (text, word, replacement) in zip(picks, _EDITS, strict=True):
        edited = pipeline.edit(pick, text.replace(word, replacement))
        tiles += [add_caption(pick, text), add_caption(edited, replacement)]
        distances.append(np.linalg.norm(compute_garment_lab(pick) - compute_garment_lab(edited)))
    save_image(make_grid(tiles, 10), output)
    kept = distances[:-_COLOUR_EDIT_COUNT]
    print(f"CIE76 where the colour stays: median {np.median(kept):.1f}, maximum {max(kept):.1f}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)

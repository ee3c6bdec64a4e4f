import numpy as np
import pytest
import torch

from styleflow.images.colour import rgb_to_lab
from styleflow.scoring import colour_names
from styleflow.text.colours import find_garment_colour, parse_colour
from tests.support.shop import PixelEncoder


@pytest.mark.parametrize(
    ("shade", "words", "expected"),
    [
        ("olive", "green", True),
        ("navy", "black", False),
        ("charcoal", "gray", True),
        ("cream", "white", True),
        ("cream", "beige", False),
        ("tan", "tan boots", True),
        ("chocolate", "tan boots", False),
        ("chocolate", "boots", True),
    ],
)
def test_colour_name_spans_its_shades(shade, words, expected):
    lab = torch.from_numpy(rgb_to_lab(np.array([parse_colour(shade)]))).float()
    features = torch.cat([torch.zeros(1, 768), lab, torch.zeros(1, 1)], dim=1)
    logits = colour_names.compute_swatch_logits(lab)
    margin = colour_names.score_colour_name(logits, words, lambda: features, PixelEncoder())
    assert bool(margin >= 0) == expected


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Dark Blue Jeans"], "blue"),
        (["\uff32ed"], "red"),
        ([None, "", "Ecru shirt", "black"], "white"),
        (["Shirt with gold buttons", "Stone-washed jeans", "#123456"], None),
    ],
)
def test_family_is_that_of_the_first_garment_colour(texts, expected):
    families = dict(enumerate(colour_names.FAMILIES))
    assert families.get(colour_names.find_family(find_garment_colour(*texts))) == expected

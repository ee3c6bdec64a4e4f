"""Classify garments into colour families, and compare them with a colour's name."""

import functools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..images.colour import rgb_to_lab
from ..models.siglip import SiglipEncoder
from ..text.colours import COLOUR_PATTERN, parse_colour
from .colour import COLOUR, EMBEDDING, compute_colour_distances

# Each family's name, followed by the other swatches that it spans.
_TABLE = """black white,off-white,ivory,cream,ecru beige,sand,stone,camel grey,charcoal,silver navy
red burgundy blue,sky-blue,royal-blue,indigo brown,chocolate,tan,taupe pink,blush,fuchsia
green,olive,sage,forest-green,emerald,khaki,mint yellow,mustard,gold
orange,terracotta,rust,peach purple,lilac,plum"""
_SWATCHES = {family.split(",")[0]: family.split(",") for family in _TABLE.split()}
FAMILIES, NO_FAMILY = tuple(_SWATCHES), -1  # in the order of a score file's classifier
_COSINE_SCALE, _DISTANCE_SCALE = 100, 0.2  # to logits
_OVERLAP_LOGIT = 1.5


@functools.cache
def find_family(name: str) -> int:
    """Return the index in FAMILIES of the colour `name`, or NO_FAMILY if it is empty."""
    return int(compute_swatch_logits(_convert_to_lab([name])).argmax()) if name else NO_FAMILY


def embed_families(encoder: SiglipEncoder) -> Tensor:
    """Return [len(FAMILIES), D] zero-shot weights, which a score file's classifier starts from."""
    texts = (torch.stack([_embed_name(x, encoder) for x in names]) for names in _SWATCHES.values())
    return _COSINE_SCALE * normalize(torch.stack([rows.mean(dim=0) for rows in texts]))


def compute_swatch_logits(colours: Tensor) -> Tensor:
    """Return [N, len(FAMILIES)] logits of measured `colours`, which correct SigLIP's errors."""
    return torch.stack([_compute_swatch_logit(colours, name) for name in FAMILIES], dim=1)


def score_colour_name(
    family_logits: Tensor, words: str, get_features: Callable[[], Tensor], encoder: SiglipEncoder
) -> Tensor:
    """Return the logit of the first colour in `words`, less the best rival's; inf without one."""
    if not (match := COLOUR_PATTERN.search(words.lower().replace("gray", "grey"))):
        return torch.full((len(family_logits),), torch.inf)
    name, family = match[0], find_family(match["name"])
    logits, rivals = family_logits[:, family], family_logits.clone()
    if name in FAMILIES:
        rivals[:, family] = -torch.inf
    else:  # families exclude each other, whereas a shade such as tan overlaps brown and beige
        features = get_features()
        shade_logits, whole_logits = (
            _COSINE_SCALE * (features[:, EMBEDDING] @ _embed_name(text, encoder))
            + _compute_swatch_logit(features[:, COLOUR], text)
            for text in (name, FAMILIES[family])
        )
        logits = logits + (shade_logits - whole_logits).clamp(max=0) + _OVERLAP_LOGIT
    return logits - rivals.amax(dim=1)


def _embed_name(name: str, encoder: SiglipEncoder) -> Tensor:
    return encoder.embed_text(f"a {name} garment")


def _compute_swatch_logit(colours: Tensor, name: str) -> Tensor:
    swatches = _convert_to_lab(_SWATCHES.get(name, [name]))
    return -_DISTANCE_SCALE * compute_colour_distances(colours, swatches).amin(dim=1)


def _convert_to_lab(names: list[str]) -> Tensor:
    return torch.from_numpy(rgb_to_lab(np.array(list(map(parse_colour, names))))).float()

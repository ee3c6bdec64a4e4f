"""Replace SAM, which takes seconds for each generated piece, in tests that check no outline."""

import functools
import sys
from unittest import mock

import numpy as np
from PIL import Image


def threshold_backdrop(image, _name):
    pixels = np.asarray(image, int)
    return Image.fromarray(np.abs(pixels - pixels[0, 0]).max(axis=2) > 20).convert("L")


@functools.cache
def get_patcher():
    [module] = [m for name, m in sys.modules.items() if name.endswith("styleflow.cutout.garment")]
    return mock.patch.object(module, "_segment_with_cache", threshold_backdrop)


def set_fast_segmentation(is_enabled):
    if is_enabled:
        get_patcher().start()
    else:
        get_patcher().stop()
    return {"ui": {}}

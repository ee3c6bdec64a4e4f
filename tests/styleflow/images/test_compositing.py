import numpy as np
from PIL import Image

from styleflow.images.compositing import composite_region


def test_tone_shift_is_removed_and_new_content_is_kept():
    start, generated = (Image.new("RGB", (64, 96), (level,) * 3) for level in (230, 240))
    generated.paste((30, 30, 30), (20, 70, 40, 90))
    mask = Image.new("L", start.size)
    mask.paste(255, (0, 48, 64, 96))
    expected = np.asarray(generated) - 10
    assert np.array_equal(composite_region(generated, start, mask), expected)
    assert composite_region(generated, start, Image.new("L", start.size, 255)) == generated

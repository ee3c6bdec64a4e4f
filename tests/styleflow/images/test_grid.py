import pytest
from PIL import Image

from styleflow.images.grid import add_caption


@pytest.mark.parametrize("characters", ["éŁşệ", "αβΩά", "жЯїђ"])
def test_caption_font_has_a_glyph_for_each_character(characters):
    image = Image.new("RGB", (144, 4))
    missing_glyph = "\U0010ffff"
    renderings = {add_caption(image, text).tobytes() for text in characters + missing_glyph}
    assert len(renderings) == len(characters) + 1

import pytest
from PIL import Image

from styleflow.images.grid import add_caption


@pytest.mark.parametrize("characters", ["éŁşệ", "αβΩά", "жЯїђ"])
def test_caption_font_has_a_glyph_for_each_character(characters):
    image = Image.new("RGB", (144, 4))
    missing_glyph = "\U0010ffff"
    renderings = {add_caption(image, text).tobytes() for text in characters + missing_glyph}
    assert len(renderings) == len(characters) + 1


def test_end_of_a_long_caption_is_drawn():
    image = Image.new("RGB", (144, 4))
    first, second = (add_caption(image, "pleated " * 30 + end) for end in ("£10", "£20"))
    assert first.tobytes() != second.tobytes()

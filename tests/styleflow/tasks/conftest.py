import pytest
from PIL import Image

from styleflow.cutout import garment


@pytest.fixture
def uncut_noise(monkeypatch):
    """Keep a tiny random model's output whole: it shows no garment to cut out."""
    segment_image = garment._segment_image

    def segment_large_image(image):
        return Image.new("L", image.size, 255) if max(image.size) <= 128 else segment_image(image)

    monkeypatch.setattr(garment, "_segment_image", segment_large_image)

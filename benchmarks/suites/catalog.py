"""Searching and refreshing a large, already indexed catalogue. Embedding is not timed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from PIL import Image

from styleflow.catalog import Catalog
from styleflow.images.io import load_image

from ..config import SpeedConfig
from ..inputs import write_random_image
from ..timing import Timing, time_interleaved

_PRODUCT_COUNT = 100_000


class _RandomEncoder:
    def embed_images(self, images: Sequence[Image.Image]) -> torch.Tensor:
        return torch.nn.functional.normalize(torch.randn(len(images), 768))  # SigLIP's width


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    query = load_image(write_random_image(temp_directory / "query.png", (144, 192)))
    product = Path(write_random_image(temp_directory / "products" / "0.bmp", (6, 8)))
    content = product.read_bytes()
    for index in range(1, _PRODUCT_COUNT):
        product.with_stem(str(index)).write_bytes(content)
    catalog = Catalog(product.parent, cache_directory=temp_directory)
    catalog.encoder = _RandomEncoder()  # type: ignore[assignment]
    catalog.refresh()
    [embedding] = catalog.encoder.embed_images([query])
    case = f"{len(catalog):,} products"
    search = {"one query": lambda: catalog.search(query, embedding, count=5)}
    yield from time_interleaved(case, search, config.rounds)
    yield from time_interleaved(case, {"refresh with no changes": catalog.refresh}, config.rounds)

"""The inputs and outputs that Catalog Match and Goes With share."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from comfy_api.latest import io
from PIL import Image

from ..styleflow.catalog import Catalog, Match, format_matches
from ..styleflow.catalog.catalog import NOTHING_CLOSE
from ..styleflow.config.sizes import Size
from ..styleflow.errors import format_omissions
from ..styleflow.images.grid import add_caption, make_grid
from ..styleflow.images.preprocessing import STUDIO_GREY, WHITE, load_garment_image, resize_and_pad
from ..styleflow.images.tensors import images_to_tensor

_TILE_SIZE = (192, 256)


def define_search_inputs() -> list[io.Input]:
    tooltip = (
        "A directory of product images, or a shop's table, relative to ComfyUI's input directory."
    )
    return [
        io.String.Input("folder", default="examples/catalog", tooltip=tooltip),
        io.Int.Input("count", default=4, min=1, max=32, tooltip="Results per image."),
    ]


def define_search_outputs() -> list[io.Output]:
    return [
        io.Image.Output("sheet", "sheet", "Each query beside its results and scores."),
        io.Image.Output("products", "products", "The results, best first."),
        io.String.Output("report", "report", "Scores and names, then the skipped files."),
    ]


@dataclass
class ProductSheet:
    product_size: Size
    rows: list[list[Image.Image]] = field(default_factory=list)
    products: list[Image.Image] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)

    def add_row(self, query: Image.Image | None, results: Sequence[Sequence[Match]]) -> None:
        tiles = [] if query is None else [_render_tile(query, "your picture", " ")]
        for match in itertools.chain(*results):
            product = load_garment_image(match.path)
            self.products.append(resize_and_pad(product, self.product_size, WHITE))
            tiles.append(_render_tile(product, match.label, f"{match.score:.3f}"))
        if not results:  # an IMAGE output cannot be empty
            self.products.append(blank := Image.new("RGB", self.product_size, STUDIO_GREY))
            tiles.append(_render_tile(blank, NOTHING_CLOSE, " "))
        self.rows.append(tiles)
        self.lines.append(format_matches(results))

    def create_output(self, catalog: Catalog) -> io.NodeOutput:
        column_count, blank = max(map(len, self.rows)), Image.new("RGB", (1, 1), WHITE)
        tiles = [tile for row in self.rows for tile in row + [blank] * (column_count - len(row))]
        sheet = make_grid(tiles, column_count, padding=8)
        report = "\n".join(self.lines + format_omissions(catalog.errors))
        return io.NodeOutput(images_to_tensor([sheet]), images_to_tensor(self.products), report)


def _render_tile(image: Image.Image, caption: str, footer: str) -> Image.Image:
    return add_caption(resize_and_pad(image, _TILE_SIZE, WHITE), caption, footer, max_lines=2)

"""The inputs and outputs that Catalog Match and Goes With share."""

from dataclasses import dataclass, field

from comfy_api.latest import io
from PIL import Image

from ..styleflow.catalog import Catalog, Match
from ..styleflow.config.sizes import Size
from ..styleflow.errors import format_omissions
from ..styleflow.images.grid import add_caption, make_grid
from ..styleflow.images.preprocessing import WHITE, load_garment_image, resize_and_pad
from ..styleflow.images.tensors import images_to_tensor

_TILE_SIZE = (192, 256)


def define_search_inputs() -> list[io.Input]:
    tooltip = "Directory of product images, relative to ComfyUI's input directory."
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

    def start_row(self, query: Image.Image | None) -> None:
        self.rows.append([] if query is None else [_render_tile(query, "your picture", " ")])

    def add_result(self, *matches: Match) -> None:
        for match in matches:
            product = load_garment_image(match.path)
            self.products.append(resize_and_pad(product, self.product_size, WHITE))
            self.rows[-1].append(_render_tile(product, match.name, f"{match.score:.3f}"))
        self.lines.append(
            "\t".join([f"{matches[0].score:.4f}", *(match.name for match in matches)])
        )

    def create_output(self, catalog: Catalog) -> io.NodeOutput:
        column_count, blank = max(map(len, self.rows)), Image.new("RGB", (1, 1), WHITE)
        tiles = [tile for row in self.rows for tile in row + [blank] * (column_count - len(row))]
        sheet = make_grid(tiles, column_count, padding=8)
        report = "\n".join(self.lines + format_omissions(catalog.errors))
        return io.NodeOutput(images_to_tensor([sheet]), images_to_tensor(self.products), report)


def _render_tile(image: Image.Image, caption: str, footer: str) -> Image.Image:
    return add_caption(resize_and_pad(image, _TILE_SIZE, WHITE), caption, footer, max_lines=2)

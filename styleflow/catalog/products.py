"""Read the products of a directory of images, or of a shop's table."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten

from ..data.columns import read_table
from ..data.image_paths import ImageResolver, is_url
from ..data.table_reader import Row, Schema
from ..errors import StyleFlowError
from ..images.io import list_product_files
from ..scoring.kinds import OTHER_KIND, find_product_kinds
from ..text.colours import COLOUR_PATTERN, find_garment_colour

_SCHEMA = Schema(("id", "image"), ("name", "category", "price", "stock", "colour", "colourway"))
_ALIASES = {
    "id": ("id", "product_id", "sku", "handle", "item_id"),
    "image": ("image", "image_src", "image_link", "image_url", "photo"),
    "name": ("name", "title", "product_name"),
    "category": ("category", "type", "product_type"),
    "stock": ("stock", "in_stock", "availability", "quantity", "inventory"),
    "colour": ("colour", "color"),
    "colourway": ("colourway", "colorway", "item_group_id", "parent_id", "style_id"),
}
_IN_STOCK = re.compile(r"|yes|y|true|(in|low)[ _]?stock|available|\d[\d ,.]*\+?")
_OUT_OF_STOCK = re.compile(
    r"no|n|false|out[ _]?of[ _]?stock|sold[ _]?out|unavailable|(pre|back)-?order|-[\d,.]+|[0,.]+"
)


@dataclass(frozen=True, slots=True)
class Product:
    id: str  # in a directory, the relative path, which is also `name`, `image` and `style`
    name: str
    image: str  # the key in the index
    path: Path
    style: str  # shared by the colourways of one design
    kinds: frozenset[str] = frozenset()  # those that its text allows; if empty, any
    price: str = ""
    is_in_stock: bool = True
    colour: str = ""  # the one that its text names

    @property
    def label(self) -> str:
        return self.id if self.name == self.id else f"{self.id} {self.name}"


def read_products(path: Path, columns: Sequence[str], errors: list[str]) -> list[Product]:
    """Append a message to `errors` for each file or row that is not a product."""
    if not path.is_file():
        names, other_names = list_product_files(path)
        errors += [f"{path / name} is not an image." for name in other_names]
        return [Product(name, name, name, path / name, name) for name in names]
    rows = list(read_table(path, _SCHEMA, columns, _ALIASES))
    _check_ids(path, rows)
    cells = [row.fields for row in rows]
    kinds = [find_product_kinds(row.get("category", ""), row.get("name", "")) for row in cells]
    # In a table that mostly names garments in English, a row that names none is not a garment.
    default_kinds = frozenset([OTHER_KIND] if 2 * sum(map(bool, kinds)) > len(rows) else [])
    # A column of colours, unlike one of style codes, does not group a design's colourways.
    colourways = [row["colourway"] for row in cells if row.get("colourway")]
    has_styles = 2 * sum(bool(COLOUR_PATTERN.search(text)) for text in colourways) < len(colourways)
    products, resolver = [], ImageResolver(path.resolve().parent)
    for row, fields, row_kinds in zip(rows, cells, kinds, strict=True):
        image, name = resolver.resolve_cell(fields["image"]), fields.get("name") or fields["id"]
        if not fields["id"] or not image or is_url(image):
            cause = "no image file; download it beside the table" if fields["id"] else "no id"
            errors.append(f"{row.location} ({name}) has {cause}.")
            continue
        style = (has_styles and fields["colourway"]) or name
        details = row_kinds or default_kinds, fields.get("price", ""), _parse_stock(row)
        colourway = "" if has_styles else fields.get("colourway")
        colour = find_garment_colour(fields.get("colour"), colourway, name)
        products.append(Product(fields["id"], name, image, Path(image), style, *details, colour))
    return products


def _check_ids(path: Path, rows: list[Row]) -> None:
    counts = Counter(row.fields["id"] for row in rows)
    if duplicates := [product_id for product_id, n in counts.items() if product_id and n > 1]:
        raise StyleFlowError(
            f"{path} has duplicate ids: {shorten(', '.join(duplicates), 400)}. "
            "Keep one row for each product and colour, each with its own id."
        )


def _parse_stock(row: Row) -> bool:
    text = row.fields.get("stock", "").lower()
    if _OUT_OF_STOCK.fullmatch(text):
        return False
    if not _IN_STOCK.fullmatch(text):
        raise StyleFlowError(f'{row.location}: the stock is "{text}". Use a number, yes or no.')
    return True

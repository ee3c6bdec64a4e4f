"""Read outfits, join them to a table of products, and pair the products of each outfit."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..errors import StyleFlowError
from .columns import OUTFIT_MEMBERS, OUTFITS, PRODUCTS, get_unused_cells, iterate_clean_rows
from .image_paths import ImageResolver
from .table_reader import Table

_MAX_OUTFIT_SIZE = 200


@dataclass(slots=True)
class Product:
    row: int
    fields: dict[str, str]  # "image" is an absolute path
    unused_cells: dict[str, str] = field(default_factory=dict)

    @property
    def category(self) -> str:
        return self.fields.get("category") or self.fields.get("category_id", "")


def read_outfits(
    tables: Sequence[Table], notes: list[str], keep_cells: bool
) -> dict[Table, list[list[Product]]]:
    """Return the outfits of each table that lists outfits."""
    product_tables = [table for table in tables if table.schema is PRODUCTS]
    member_tables = [table for table in tables if table.schema is OUTFIT_MEMBERS]
    _check_join(product_tables, member_tables)
    catalog = _read_catalog(product_tables, notes, keep_cells)
    outfits = {}
    for table in tables:
        if table.schema not in (OUTFITS, OUTFIT_MEMBERS):
            continue
        _check_category_column([table] if table.schema is OUTFITS else [table, *product_tables])
        products = _assign_outfits(table, list(_read_products(table, keep_cells)), notes)
        if table.schema is OUTFIT_MEMBERS:
            products = _join_products(table, products, catalog, notes)
        outfits[table] = _group_by_outfit(table, products)
    return outfits


def _read_products(table: Table, keep_cells: bool) -> Iterator[Product]:
    resolver = ImageResolver(table.path.resolve().parent)
    for row in iterate_clean_rows(table):
        row.fields["image"] = resolver.resolve_cell(row.fields.get("image", ""))
        yield Product(row.number, row.fields, get_unused_cells(table, row) if keep_cells else {})


def _check_join(product_tables: list[Table], member_tables: list[Table]) -> None:
    if product_tables and not member_tables:
        raise StyleFlowError(
            f"{product_tables[0].name} lists products, but not which go together. Also pass a "
            "table with the columns outfit and product, or map one with --columns outfit=HEADER."
        )
    if member_tables and not product_tables:
        raise StyleFlowError(
            f"{member_tables[0].name} lists outfits, but no images. Also pass a table with the "
            "columns product, image and category, or map one with --columns image=HEADER."
        )


def _check_category_column(tables: list[Table]) -> None:
    if not any({"category", "category_id"} & table.columns.keys() for table in tables):
        raise StyleFlowError(
            f'{tables[-1].name} has no column "category" (found: {", ".join(tables[-1].headers)}). '
            "Map one with --columns category=HEADER."
        )


def _read_catalog(tables: list[Table], notes: list[str], keep_cells: bool) -> dict[str, Product]:
    """An export repeats a product's id for each size and extra image; its first values apply."""
    catalog: dict[str, Product] = {}
    for table in tables:
        repeated_count = 0
        for product in _read_products(table, keep_cells):
            first = catalog.setdefault(product.fields["product"], product)
            if first is not product:
                repeated_count += 1
                first.fields = _merge_fields(first.fields, product.fields)
        if repeated_count:
            notes.append(
                f"{table.name}: {repeated_count:,} rows repeat a product id. "
                "Each product uses the first non-empty cell of each column."
            )
    catalog.pop("", None)
    return catalog


def _assign_outfits(table: Table, products: list[Product], notes: list[str]) -> list[Product]:
    """An empty id continues the outfit above only if no such outfit has a second explicit row."""
    unassigned_rows = [product.row for product in products if not product.fields["outfit"]]
    if not unassigned_rows:
        return products
    explicit_ids = [product.fields["outfit"] for product in products]
    filled_ids = explicit_ids[:1]
    for outfit_id in explicit_ids[1:]:
        filled_ids.append(outfit_id or filled_ids[-1])
    row_counts = Counter(explicit_ids)
    continued_ids = {new for old, new in zip(explicit_ids, filled_ids, strict=True) if not old}
    summary = f"{len(unassigned_rows):,} rows have no outfit id (first: row {unassigned_rows[0]})"
    if all(outfit_id and row_counts[outfit_id] == 1 for outfit_id in continued_ids):
        notes.append(f"{table.name}: {summary}. Each continues the outfit above it.")
        for product, outfit_id in zip(products, filled_ids, strict=True):
            product.fields["outfit"] = outfit_id
        return products
    notes.append(f"Left out: {table.name}: {summary}. To use them, fill in their outfit ids.")
    return [product for product in products if product.fields["outfit"]]


def _join_products(
    table: Table, members: list[Product], catalog: dict[str, Product], notes: list[str]
) -> list[Product]:
    key_counts = Counter(map(_normalize_id, catalog))
    by_key = {key: p for id_, p in catalog.items() if key_counts[key := _normalize_id(id_)] == 1}
    products, unknown_members = [], []
    for member in members:
        product_id = member.fields["product"]
        if product := catalog.get(product_id) or by_key.get(_normalize_id(product_id)):
            fields = _merge_fields(member.fields, product.fields)
            products.append(Product(member.row, fields, product.unused_cells | member.unused_cells))
        else:
            unknown_members.append(member)
    if unknown_members:
        first = unknown_members[0]
        summary = (
            f"{table.name}: {len(unknown_members):,} rows have an id that is not in the table of "
            f'products (first: "{first.fields["product"]}", row {first.row}).'
        )
        if not products:
            raise StyleFlowError(
                f'{summary} The products have ids such as "{next(iter(catalog), "")}". If a '
                "spreadsheet stores them as numbers or dates, format both columns as Text. "
                "Otherwise map the shared id with --columns product=HEADER."
            )
        notes.append(f"Left out: {summary}")
    return products


def _normalize_id(product_id: str) -> str:
    """Remove what a number format adds to a stored integer: "004,170.00" equals "4170"."""
    match = re.fullmatch(r"(\d+(?:[,. ]\d{3})*)(?:[.,]00?)?", product_id)
    return re.sub(r"^0+|\D", "", match[1]) if match else product_id


def _merge_fields(preferred: dict[str, str], fallback: dict[str, str]) -> dict[str, str]:
    return preferred | fallback | {name: text for name, text in preferred.items() if text}


def _group_by_outfit(table: Table, products: list[Product]) -> list[list[Product]]:
    outfits = defaultdict(list)
    for product in products:
        outfits[product.fields["outfit"]].append(product)
    for outfit_id, members in outfits.items():
        if len(members) > _MAX_OUTFIT_SIZE:
            raise StyleFlowError(
                f'{table.name}: outfit "{outfit_id}" has {len(members)} products, which exceeds '
                f"the limit of {_MAX_OUTFIT_SIZE}. Give each outfit its own id."
            )
    return list(outfits.values())

"""Catalog Match: find the catalog products that are most similar to an image."""

from comfy_api.latest import io
from torch import Tensor

from ..styleflow.images.tensors import tensor_to_images
from .comfyui.catalog import open_catalog
from .product_sheet import ProductSheet, define_search_inputs, define_search_outputs
from .widgets import CATEGORY, UncachedNode


class CatalogMatch(UncachedNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleFlowCatalogMatch",
            display_name="Catalog Match",
            category=CATEGORY,
            description="Finds the products in a directory that are most similar to an image.",
            inputs=[
                io.Image.Input("image", tooltip="The query image, or a batch."),
                *define_search_inputs(),
            ],
            outputs=define_search_outputs(),
        )

    @classmethod
    def execute(cls, image: Tensor, folder: str, count: int) -> io.NodeOutput:
        catalog, queries = open_catalog(folder, "folder"), tensor_to_images(image)
        sheet = ProductSheet(queries[0].size)
        for query in queries:
            sheet.start_row(query)
            for match in catalog.match(query, count):
                sheet.add_result(match)
        return sheet.create_output(catalog)

"""Catalog Match: find the catalog products that are most similar to an image."""

from comfy_api.latest import io
from torch import Tensor

from ..styleflow.images.tensors import tensor_to_images
from .comfyui.catalog import define_score_input, open_catalog
from .product_sheet import ProductSheet, define_search_inputs, define_search_outputs
from .widgets import CATEGORY, UncachedNode

_WORDS_TOOLTIP = "The image's kind and colour, such as: navy skirt. If empty, they are measured."


class CatalogMatch(UncachedNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "List only products of the image's kind and colour."
        return io.Schema(
            node_id="StyleFlowCatalogMatch",
            display_name="Catalog Match",
            category=CATEGORY,
            description="Finds the products in a catalogue that are most similar to an image.",
            inputs=[
                io.Image.Input("image", tooltip="The query image, or a batch."),
                *define_search_inputs(),
                io.Boolean.Input("close_only", default=True, optional=True, tooltip=tooltip),
                define_score_input(),
                io.String.Input("words", default="", optional=True, tooltip=_WORDS_TOOLTIP),
            ],
            outputs=define_search_outputs(),
        )

    @classmethod
    def execute(
        cls,
        image: Tensor,
        folder: str,
        count: int,
        close_only: bool = True,
        score: str = "",
        words: str = "",
    ) -> io.NodeOutput:
        catalog, queries = open_catalog(folder, "folder", score), tensor_to_images(image)
        sheet = ProductSheet(queries[0].size)
        for query in queries:
            matches = catalog.match(query, count, words)
            sheet.add_row(query, [[match] for match in matches if match.is_close or not close_only])
        return sheet.create_output(catalog)

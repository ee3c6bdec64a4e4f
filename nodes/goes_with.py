"""Goes With: rank a directory's pieces by their compatibility with a garment, or each other."""

from comfy_api.latest import io
from torch import Tensor

from ..styleflow.images.tensors import tensor_to_images
from .comfyui.catalog import open_catalog
from .product_sheet import ProductSheet, define_search_inputs, define_search_outputs
from .widgets import CATEGORY, UncachedNode

_PRODUCT_SIZE = (576, 768)


class GoesWith(UncachedNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "The garment, or a batch. Without it, the directory's best pairs are listed."
        return io.Schema(
            node_id="StyleFlowGoesWith",
            display_name="Goes With",
            category=CATEGORY,
            description="Ranks the pieces in a directory by how well they go with a garment.",
            inputs=[
                *define_search_inputs(),
                io.Image.Input("image", optional=True, tooltip=tooltip),
            ],
            outputs=define_search_outputs(),
        )

    @classmethod
    def execute(cls, folder: str, count: int, image: Tensor | None = None) -> io.NodeOutput:
        catalog = open_catalog(folder, "folder", is_paired=image is None)
        sheet = ProductSheet(_PRODUCT_SIZE)
        if image is None:
            for pair in catalog.list_compatible(None, count):
                sheet.start_row(None)
                sheet.add_result(*pair)
        else:
            for query in tensor_to_images(image):
                sheet.start_row(query)
                for matches in catalog.list_compatible(query, count):
                    sheet.add_result(*matches)
        return sheet.create_output(catalog)

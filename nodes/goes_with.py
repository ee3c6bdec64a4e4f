"""Goes With: rank a catalogue's pieces by their compatibility with a garment, or each other."""

from comfy_api.latest import io
from torch import Tensor

from ..styleflow.images.tensors import tensor_to_images
from .comfyui.catalog import define_score_input, open_catalog
from .product_sheet import ProductSheet, define_search_inputs, define_search_outputs
from .widgets import CATEGORY, UncachedNode

_PRODUCT_SIZE = (576, 768)
_WORDS_TOOLTIP = "List only products that fit these words, such as: tan ankle boots."


class GoesWith(UncachedNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "The garment, or a batch. Without it, the catalogue's best pairs are listed."
        return io.Schema(
            node_id="StyleFlowGoesWith",
            display_name="Goes With",
            category=CATEGORY,
            description="Ranks the pieces in a catalogue by how well they go with a garment.",
            inputs=[
                *define_search_inputs(),
                io.Image.Input("image", optional=True, tooltip=tooltip),
                io.String.Input("words", default="", optional=True, tooltip=_WORDS_TOOLTIP),
                define_score_input(),
            ],
            outputs=define_search_outputs(),
        )

    @classmethod
    def execute(
        cls, folder: str, count: int, image: Tensor | None = None, words: str = "", score: str = ""
    ) -> io.NodeOutput:
        is_paired, sheet = image is None and not words.strip(), ProductSheet(_PRODUCT_SIZE)
        catalog = open_catalog(folder, "folder", score, is_paired)
        if is_paired:
            for pair in catalog.list_compatible(None, count):
                sheet.add_row(None, [pair])
        else:
            for query in [None] if image is None else tensor_to_images(image):
                sheet.add_row(query, catalog.list_compatible(query, count, words))
        return sheet.create_output(catalog)

"""Recolour: change a garment's main colour, and keep its cut."""

from comfy_api.latest import io
from torch import Tensor

from ..styleflow.errors import StyleFlowError
from ..styleflow.images.io import is_image_input
from ..styleflow.images.tensors import images_to_tensor, tensor_to_images
from ..styleflow.tasks.recolour import recolour_garment, resolve_colour
from .comfyui.seed import pair_images_with_masks
from .widgets import CATEGORY, define_mask_inputs


class Recolour(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleFlowRecolour",
            display_name="Recolour",
            category=CATEGORY,
            description="Changes a garment's main colour, and keeps its cut, texture and trim.",
            inputs=[
                io.Image.Input("image", tooltip="On a plain backdrop, or on any with a mask."),
                io.String.Input("colour", default="navy", tooltip="A name, or a hex value."),
                io.Image.Input("swatch", optional=True, tooltip="Its main colour replaces colour."),
                *define_mask_inputs(),
            ],
            outputs=[io.Image.Output(tooltip="The same image in the new colour.")],
        )

    @classmethod
    def execute(
        cls,
        image: Tensor,
        colour: str,
        swatch: Tensor | None = None,
        mask: Tensor | None = None,
        invert_mask: bool = False,
    ) -> io.NodeOutput:
        if swatch is None and is_image_input(colour):  # a graph may not read an arbitrary path
            raise StyleFlowError(f'colour: "{colour}" is a file. Connect its image to swatch.')
        target = resolve_colour(colour if swatch is None else tensor_to_images(swatch[:1])[0])
        pairs = pair_images_with_masks(image, mask, invert_mask)
        return io.NodeOutput(images_to_tensor([recolour_garment(i, target, m) for i, m in pairs]))

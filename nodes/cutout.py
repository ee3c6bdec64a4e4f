"""Cutout: remove the backdrop of a garment's photo."""

from comfy_api.latest import io
from torch import Tensor

from ..styleflow.cutout import cut_out_garment
from ..styleflow.images.tensors import images_to_tensor
from .comfyui.seed import pair_images_with_masks
from .widgets import CATEGORY, define_mask_inputs


class Cutout(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleFlowCutout",
            display_name="Cutout",
            category=CATEGORY,
            description="Removes the backdrop of a garment's photo.",
            inputs=[
                io.Image.Input("image", tooltip="One garment, or one pair, on any backdrop."),
                *define_mask_inputs(),
            ],
            outputs=[
                io.Image.Output(tooltip="The same image, transparent around the garment."),
                io.Mask.Output(tooltip="White on the garment."),
            ],
        )

    @classmethod
    def execute(
        cls, image: Tensor, mask: Tensor | None = None, invert_mask: bool = False
    ) -> io.NodeOutput:
        pairs = pair_images_with_masks(image, mask, invert_mask)
        cutouts = images_to_tensor([cut_out_garment(*pair) for pair in pairs])
        return io.NodeOutput(cutouts, cutouts[..., 3])

"""Recolour: change a garment's main colour or its fabric, and keep its cut."""

from comfy_api.latest import io
from torch import Tensor

from ..styleflow.errors import StyleFlowError
from ..styleflow.images.io import is_image_input
from ..styleflow.images.tensors import images_to_tensor, tensor_to_images
from ..styleflow.tasks.colourways import Colourways, resolve_targets
from ..styleflow.tasks.recolour import DEFAULT_FABRIC_SCALE, FABRIC_SCALE_RANGE, Recolourer
from .comfyui.seed import pair_images_with_masks
from .widgets import CATEGORY, define_mask_inputs


class Recolour(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleFlowRecolour",
            display_name="Recolour",
            category=CATEGORY,
            description="Changes a garment's colour or fabric, and keeps its cut and shading.",
            inputs=[
                io.Image.Input("image", tooltip="One garment, on any backdrop."),
                io.String.Input(
                    "colour", default="navy", tooltip="Names or hex values, separated by commas."
                ),
                io.Image.Input(
                    "swatch", optional=True, tooltip="A plain swatch. It replaces colour."
                ),
                *define_mask_inputs(),
                io.Image.Input("fabric", optional=True, tooltip="A print. It replaces colour."),
                io.Float.Input(
                    "fabric_scale",
                    default=DEFAULT_FABRIC_SCALE,
                    min=FABRIC_SCALE_RANGE[0],
                    max=FABRIC_SCALE_RANGE[1],
                    step=0.01,
                    optional=True,
                    tooltip="The width of fabric, as a fraction of the garment's width.",
                ),
            ],
            outputs=[
                io.Image.Output(tooltip="Each image in each colourway."),
                io.Image.Output("page", "page", tooltip="The colourways, side by side."),
            ],
        )

    @classmethod
    def execute(
        cls,
        image: Tensor,
        colour: str,
        swatch: Tensor | None = None,
        mask: Tensor | None = None,
        invert_mask: bool = False,
        fabric: Tensor | None = None,
        fabric_scale: float = DEFAULT_FABRIC_SCALE,
    ) -> io.NodeOutput:
        swatches, fabrics = (
            [] if item is None else tensor_to_images(item) for item in (swatch, fabric)
        )
        names = [] if swatches or fabrics else list(filter(None, map(str.strip, colour.split(","))))
        if paths := list(filter(is_image_input, names)):  # a graph may not read an arbitrary path
            raise StyleFlowError(f'colour: "{paths[0]}" is a file. Connect its image to swatch.')
        targets = resolve_targets([*names, *swatches], fabrics)
        colourways, images = Colourways(), []
        for pair in pair_images_with_masks(image, mask, invert_mask):
            recolourer = Recolourer(*pair, fabric_scale)
            images += [colourways.add(recolourer, *target) for target in targets.items()]
        page = colourways.lay_out().render_sheet()
        return io.NodeOutput(images_to_tensor(images), images_to_tensor([page]))

"""Decode Garment: decode a latent, and restore the pixels outside its redraw mask."""

import itertools

from comfy.sd import VAE
from comfy_api.latest import io

from ..styleflow.images.compositing import composite_region
from ..styleflow.images.tensors import images_to_tensor
from .comfyui.seed import decode_images, list_redraw_regions
from .widgets import CATEGORY


class Decode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleFlowDecode",
            display_name="Decode Garment",
            category=CATEGORY,
            description="Decodes a latent, and restores the pixels outside Start Latent's mask.",
            inputs=[
                io.Latent.Input("samples", tooltip="From Flow Euler Sampler."),
                io.Vae.Input("vae", tooltip="From StyleFlow Loader."),
            ],
            outputs=[io.Image.Output(tooltip="The generated garment.")],
        )

    @classmethod
    def execute(cls, samples: io.Latent.Type, vae: VAE) -> io.NodeOutput:
        images = decode_images(vae, samples["samples"])
        if regions := list_redraw_regions(samples):
            pairs = zip(images, itertools.cycle(regions))
            images = [composite_region(image, *region) for image, region in pairs]
        return io.NodeOutput(images_to_tensor(images))

"""Start Latent: encode an image to vary, or to redraw in a masked region."""

from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE
from comfy_api.latest import io
from torch import Tensor

from ..styleflow.batching import broadcast_batch_size, zip_broadcast
from ..styleflow.config.spec import get_spec
from ..styleflow.images.preprocessing import load_redraw_mask, resize_and_pad
from ..styleflow.images.tensors import images_to_tensor, tensor_to_images
from .comfyui.attachment import REDRAW_KEY, get_attachment
from .comfyui.seed import convert_masks, encode_images
from .widgets import CATEGORY, define_mask_inputs


class StartLatent(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleFlowStartLatent",
            display_name="Start Latent",
            category=CATEGORY,
            description="Resizes, pads and encodes an image to vary or to redraw.",
            inputs=[
                io.Model.Input("model", tooltip="From Seed Latent Concat."),
                io.Vae.Input("vae", tooltip="From StyleFlow Loader."),
                io.Latent.Input("latent", tooltip="From Seed Latent Concat. It sets the size."),
                io.Image.Input("image", tooltip="The start image, at any size."),
                *define_mask_inputs("White marks the region to redraw."),
            ],
            outputs=[io.Latent.Output(tooltip="For Flow Euler Sampler.")],
        )

    @classmethod
    def execute(
        cls,
        model: ModelPatcher,
        vae: VAE,
        latent: io.Latent.Type,
        image: Tensor,
        mask: Tensor | None = None,
        invert_mask: bool = False,
    ) -> io.NodeOutput:
        config = get_attachment(model, "model").config
        size = get_spec(config).get_image_size(latent["samples"])
        images = tensor_to_images(image)
        starts = [resize_and_pad(item, size, config.backdrop) for item in images]
        masks = [] if mask is None else convert_masks(mask, invert_mask)
        batch_sizes = {"latent": len(latent["samples"]), "image": len(images)}
        batch_size = broadcast_batch_size(**batch_sizes, mask=len(masks) or 1)
        samples = encode_images(model, vae, starts).expand(batch_size, -1, -1, -1)
        if mask is None:
            return io.NodeOutput({"samples": samples})
        redraw_masks = [load_redraw_mask(item, images[0].size, size, "mask") for item in masks]
        noise_mask = images_to_tensor(redraw_masks)[..., 0]
        regions = zip_broadcast(image=starts, mask=redraw_masks)
        return io.NodeOutput({"samples": samples, "noise_mask": noise_mask, REDRAW_KEY: regions})

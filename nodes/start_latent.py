"""Start Latent: encode an image to vary, or to redraw in a masked region."""

from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE
from comfy_api.latest import io
from PIL import Image
from torch import Tensor

from ..styleflow.batching import broadcast_batch_size
from ..styleflow.config.spec import get_spec
from ..styleflow.images import preprocessing
from ..styleflow.images.tensors import images_to_tensor
from .comfyui.attachment import REDRAW_KEY, get_attachment
from .comfyui.seed import encode_images, pair_images_with_masks
from .widgets import CATEGORY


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
                io.Mask.Input("mask", optional=True, tooltip="White marks the region to redraw."),
                io.Boolean.Input(
                    "invert_mask",
                    default=False,
                    optional=True,
                    tooltip="Enable for Load Garment's mask, which is black where it is painted.",
                ),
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
        pairs = pair_images_with_masks(image, mask, invert_mask)
        batch_size = broadcast_batch_size(latent=len(latent["samples"]), image=len(pairs))
        starts = [preprocessing.resize_and_pad(item, size, config.backdrop) for item, _ in pairs]
        samples = encode_images(model, vae, starts).expand(batch_size, -1, -1, -1)
        if mask is None:
            return io.NodeOutput({"samples": samples})
        redraw_masks = []
        for item, item_mask in pairs:
            if item_mask is None and mask.any() and not invert_mask:  # an all-white mask
                item_mask = Image.new("L", item.size, 255)
            preprocessing.check_redraw_mask(item_mask is not None, "mask")
            assert item_mask
            redraw_masks.append(preprocessing.load_redraw_mask(item_mask, item.size, size))
        noise_mask = images_to_tensor(redraw_masks)[..., 0]
        regions = list(zip(starts, redraw_masks, strict=True))
        return io.NodeOutput({"samples": samples, "noise_mask": noise_mask, REDRAW_KEY: regions})

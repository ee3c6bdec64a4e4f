"""Seed Latent Concat: condition the MODEL on the seed garment."""

from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE
from comfy_api.latest import io
from torch import Tensor

from ..styleflow.config.options import get_encoding_config
from ..styleflow.images.preprocessing import prepare_seed
from ..styleflow.images.tensors import images_to_tensor
from . import widgets
from .comfyui.attachment import get_attachment
from .comfyui.seed import apply_seeds, pair_images_with_masks


class SeedLatentConcat(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        strength_tooltip = "Scales the seed's latent. 1 matches training; 0 disables the seed."
        return io.Schema(
            node_id="StyleFlowSeedLatentConcat",
            display_name="Seed Latent Concat",
            category=widgets.CATEGORY,
            description="Preprocesses the seed garment as in training, and conditions the model.",
            inputs=[
                io.Model.Input("model", tooltip="From StyleFlow Loader."),
                io.Vae.Input("vae", tooltip="From StyleFlow Loader."),
                io.Image.Input("image", tooltip="The garment to match, at any size."),
                *widgets.define_size_inputs(),
                io.Float.Input(
                    "seed_strength", default=1, min=0, max=4, step=0.05, tooltip=strength_tooltip
                ),
                *widgets.define_mask_inputs(),
                io.Int.Input(
                    "variants", default=1, min=1, max=64, optional=True, tooltip="Images per seed."
                ),
                widgets.define_reference_size_input(),
            ],
            outputs=[
                io.Model.Output(tooltip="With the seed and this size's timestep shift."),
                io.Latent.Output(tooltip="An empty latent of this size."),
                io.Image.Output(tooltip="The preprocessed seed image."),
            ],
        )

    @classmethod
    def execute(
        cls,
        model: ModelPatcher,
        vae: VAE,
        image: Tensor,
        width: int,
        height: int,
        seed_strength: float,
        mask: Tensor | None = None,
        invert_mask: bool = False,
        variants: int = 1,
        reference_size: int = 0,
    ) -> io.NodeOutput:
        options = widgets.parse_widgets(reference_size=reference_size)
        config = get_encoding_config(get_attachment(model, "model").config, options)
        size = widgets.resolve_size(width, height, config)
        seeds = [
            prepare_seed(seed_image, config.get_seed_size(size), config.backdrop, seed_mask, "mask")
            for seed_image, seed_mask in pair_images_with_masks(image, mask, invert_mask)
        ]
        seeded_model, latent = apply_seeds(model, vae, seeds, size, seed_strength, variants)
        return io.NodeOutput(seeded_model, latent, images_to_tensor(seeds))

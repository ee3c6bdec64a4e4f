"""The `LatentSampler` of an edit, on a graph's MODEL, CLIP and VAE."""

from dataclasses import dataclass

from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP, VAE
from PIL import Image
from torch import Tensor

from ...styleflow.config.options import SamplingOptions, get_encoding_config
from ...styleflow.images.tensors import tensor_to_images
from ...styleflow.runtime.overflow import check_finite
from ...styleflow.sampling.flow import VelocityWrapper
from .attachment import get_attachment
from .conditioning import encode_instruction, encode_negative
from .sampling import sample_latents
from .seed import apply_seeds, encode_images


@dataclass
class GraphSampler:
    model: ModelPatcher
    clip: CLIP
    vae: VAE

    def encode_image(self, image: Image.Image) -> Tensor:
        latent_format = self.model.get_model_object("latent_format")
        return latent_format.process_in(encode_images(self.model, self.vae, [image]))

    def decode_latents(self, latents: Tensor) -> Image.Image:
        return tensor_to_images(check_finite(self.vae.decode(latents), "vae"))[0]

    def sample_latents(
        self,
        seed: Image.Image,
        instruction: str,
        noise_seed: int,
        options: SamplingOptions,
        wrap_velocity: VelocityWrapper | None,
    ) -> Tensor:
        config = get_encoding_config(get_attachment(self.model, "model").config, options)
        model, latent = apply_seeds(self.model, self.vae, [seed], seed.size, options.seed_strength)
        positive = encode_instruction(self.clip, instruction, config)
        negative = (
            encode_negative(self.clip, options.negative, config) if options.negative else None
        )
        return sample_latents(
            model, positive, negative, latent, noise_seed, options, wrap_velocity=wrap_velocity
        )

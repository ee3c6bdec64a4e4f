"""Convert ComfyUI's IMAGE and MASK to seed latents on a MODEL."""

from dataclasses import replace

import torch
from comfy.model_patcher import ModelPatcher
from comfy.sd import VAE
from comfy_api.latest import io
from PIL import Image, ImageOps

from ...styleflow.batching import broadcast_batch_size, zip_broadcast
from ...styleflow.config.sizes import Size
from ...styleflow.config.spec import get_spec
from ...styleflow.errors import StyleFlowError
from ...styleflow.images.masks import normalize_mask
from ...styleflow.images.tensors import images_to_tensor, tensor_to_images
from ...styleflow.runtime.overflow import check_finite
from .attachment import ATTACHMENT_KEY, REDRAW_KEY, get_attachment
from .hooks import set_seed_latents


def pair_images_with_masks(
    image: torch.Tensor, mask: torch.Tensor | None, invert_mask: bool
) -> list[tuple[Image.Image, Image.Image | None]]:
    images = tensor_to_images(image)
    # Load Image outputs a 64x64 mask of zeros for an image that has no alpha channel.
    if mask is None or (mask.shape[-2:] == (64, 64) != image.shape[1:3] and not mask.any()):
        return [(item, None) for item in images]
    # Load Garment's mask of an opaque, unpainted image is all white.
    no_mask_extrema = (0, 0) if invert_mask else (255, 255)
    masks = [
        m if m.getextrema() != no_mask_extrema else None for m in convert_masks(mask, invert_mask)
    ]
    return zip_broadcast(image=images, mask=masks)


def convert_masks(mask: torch.Tensor, invert_mask: bool) -> list[Image.Image]:
    masks = map(normalize_mask, tensor_to_images(mask.reshape(-1, *mask.shape[-2:])))
    return list(map(ImageOps.invert, masks) if invert_mask else masks)


def encode_images(model: ModelPatcher, vae: VAE, images: list[Image.Image]) -> torch.Tensor:
    """Return a LATENT's samples, which are in the VAE's scale."""
    # Channels-first memory: on channels-last input, the CPU's group norm loses precision, which
    # would make an item depend on its batch.
    pixels = images_to_tensor(images).movedim(-1, 1).contiguous().movedim(1, -1)
    latents = vae.encode(pixels).float()
    spec = get_spec(get_attachment(model, "model").config)
    if latents.shape[1:] != spec.get_latent_shape(images[0].size):
        raise StyleFlowError("vae does not match model. Connect both to StyleFlow Loader.")
    return check_finite(latents, "vae")


def decode_images(vae: VAE, latents: torch.Tensor) -> list[Image.Image]:
    return tensor_to_images(check_finite(vae.decode(latents), "vae"))


def list_redraw_regions(latent: io.Latent.Type) -> list[tuple[Image.Image, Image.Image]]:
    """Return Start Latent's (start image, mask) of the items that Latent From Batch has kept."""
    regions = latent.get(REDRAW_KEY) or []
    indices = latent.get("batch_index") if regions else None
    return [regions[index % len(regions)] for index in indices] if indices else regions


def apply_seeds(
    model: ModelPatcher,
    vae: VAE,
    seeds: list[Image.Image],
    size: Size,
    strength: float = 1,
    variants: int = 1,
) -> tuple[ModelPatcher, io.Latent.Type]:
    """Return a clone of `model` conditioned on the prepared `seeds`, and a `size` zero latent."""
    attachment = get_attachment(model, "model")
    config, spec = attachment.config, get_spec(attachment.config)
    latents = model.get_model_object("latent_format").process_in(encode_images(model, vae, seeds))
    batch_size = broadcast_batch_size(variants=variants * len(seeds))
    if len(seeds) > 1:  # a single seed is broadcast during sampling
        latents = latents.repeat_interleave(variants, dim=0)
    model = model.clone()
    set_seed_latents(model, latents * strength, spec.get_shift(size, config.steps, config.shift))
    attachment = replace(attachment, seed_count=len(latents), seed_shape=latents.shape)
    model.set_attachments(ATTACHMENT_KEY, attachment)
    return model, {"samples": torch.zeros(batch_size, *spec.get_latent_shape(size))}

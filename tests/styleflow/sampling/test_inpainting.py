import pytest
import torch

from styleflow.sampling.flow import get_sigmas, sample_euler
from styleflow.sampling.inpainting import InpaintingVelocity


def inpaint(start, mask, prediction):
    """Sample with a model that predicts `prediction` whatever its input."""
    sigmas = get_sigmas(10, 3)
    velocity_fn = InpaintingVelocity(lambda x, sigma: (x - prediction) / sigma, start, mask, sigmas)
    return sample_euler(velocity_fn, torch.zeros_like(start), sigmas)


def create_garment(tone, bottom_row):
    latents = torch.zeros(1, 4, 24, 18)
    latents[..., 3:bottom_row, 5:13] = tone
    return latents


def test_region_takes_its_shape_from_the_model_and_its_tone_from_the_rest():
    start, mask = create_garment(2, bottom_row=15), torch.zeros(1, 1, 24, 18)
    mask[..., 12:, :] = 1
    result = inpaint(start, mask, prediction=create_garment(3, bottom_row=21))
    torch.testing.assert_close(result, create_garment(2, bottom_row=21), atol=0.1, rtol=0)
    torch.testing.assert_close(result[..., :12, :], start[..., :12, :])


@pytest.mark.parametrize("rows", [slice(8, 9), slice(None)])
def test_thin_stroke_and_full_mask_are_regenerated(rows):
    start, mask = create_garment(2, bottom_row=15), torch.zeros(1, 1, 24, 18)
    mask[..., rows, :] = 1
    prediction = torch.where(mask > 0, 9, start)
    torch.testing.assert_close(inpaint(start, mask, prediction), prediction, atol=0.01, rtol=0)

"""Rectified flow in FLUX's convention: latents = (1 - sigma) * data + sigma * noise."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor

from ..config.options import SamplingParams
from ..config.spec import FamilySpec
from ..runtime.overflow import check_finite

VelocityFn = Callable[[Tensor, Tensor], Tensor]  # (latents, sigma) -> noise - data
VelocityWrapper = Callable[[VelocityFn], VelocityFn]
StepCallback = Callable[[int, Tensor], None]  # (step index, denoised estimate)
Sigma = TypeVar("Sigma", float, Tensor)

MAX_NOISE_SEED = 2**64 - 1

# Both were tuned on Mini's validation pairs.
_CALL_SPACING_EXPONENT = 1.25  # above 1, model calls are denser at high noise
_EXTRAPOLATION_DAMPING = 0.7  # 0 holds the last velocity, and 1 extrapolates it linearly


def apply_shift(sigma: Sigma, shift: float) -> Sigma:
    return shift * sigma / (1 + (shift - 1) * sigma)


def get_sigmas(num_steps: int, shift: float, denoise: float = 1.0) -> Tensor:
    """Return num_steps + 1 noise levels, evenly spaced from `denoise` to 0 and then shifted."""
    sigmas = torch.linspace(denoise, 0, num_steps + 1, dtype=torch.float64)
    return apply_shift(sigmas, shift).float()


def get_schedule(spec: FamilySpec, params: SamplingParams) -> Tensor:
    shift = spec.get_shift(params.size, params.num_steps, params.shift)
    return get_sigmas(params.num_steps, shift, params.denoise)


def sample_noise(shape: Sequence[int], noise_seeds: Sequence[int]) -> Tensor:
    """Use one CPU generator per item, so that its noise depends on neither batch nor device."""
    generators = (torch.Generator().manual_seed(seed & MAX_NOISE_SEED) for seed in noise_seeds)
    return torch.stack([torch.randn(*shape, generator=generator) for generator in generators])


def add_noise(data: Tensor, noise: Tensor, sigma: Tensor) -> Tensor:
    return (1 - sigma) * data + sigma * noise


def downsample_mask(mask: Tensor, latent_size: Sequence[int]) -> Tensor:
    """[B, H, W] -> [B, 1, *latent_size]. Max pooling preserves thin strokes."""
    return torch.nn.functional.adaptive_max_pool2d(mask[:, None], tuple(latent_size))


def select_model_steps(sigmas: Tensor, num_model_calls: int | None) -> list[int]:
    """Return the indices of the steps that call the model, spaced by sigma and not by index."""
    num_steps = len(sigmas) - 1
    if num_model_calls is None or num_model_calls >= num_steps:
        return list(range(num_steps))
    indices = [0]
    for call in range(1, num_model_calls):
        target_sigma = sigmas[0] * (1 - (call / num_model_calls) ** _CALL_SPACING_EXPONENT)
        nearest = int((sigmas - target_sigma).abs().argmin())
        indices.append(min(max(nearest, indices[-1] + 1), num_steps - num_model_calls + call))
    return indices


def sample_euler(
    velocity_fn: VelocityFn,
    latents: Tensor,
    sigmas: Tensor,
    on_step: StepCallback | None = None,
    num_model_calls: int | None = None,
) -> Tensor:
    """Integrate from sigmas[0] to sigmas[-1], calling `velocity_fn` `num_model_calls` times.

    The other steps extrapolate the velocity from the last two calls. Unlike a higher-order
    solver, this approximates the trajectory of the full Euler loop.
    """
    history: list[tuple[Tensor, Tensor]] = []
    model_steps = select_model_steps(sigmas, num_model_calls)
    for step, (sigma, next_sigma) in enumerate(pairwise(sigmas)):
        if step in model_steps:
            velocity = velocity_fn(latents, sigma)
            history = [*history[-1:], (sigma, velocity)]
        elif len(history) == 2:
            (sigma_0, velocity_0), (sigma_1, velocity_1) = history
            change = _EXTRAPOLATION_DAMPING * (velocity_1 - velocity_0)
            velocity = velocity_1 + change * (sigma - sigma_1) / (sigma_1 - sigma_0)
        if on_step:
            on_step(step, latents - sigma * velocity)
        latents = latents + (next_sigma - sigma) * velocity
    return check_finite(latents, "The transformer")


def compute_seed_guidance(seeded: Tensor, unseeded: Tensor, seed_guidance: float) -> Tensor:
    """Return the term that seed guidance adds to a velocity or a denoised prediction."""
    return (seed_guidance - 1) * (seeded - unseeded)

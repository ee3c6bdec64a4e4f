"""Regenerate a masked region so that it continues the rest, with no extra model call."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from .flow import VelocityFn

# These were chosen by eye on Mini's validation pairs.
_RAMP_FRACTION = 1 / 8  # of the longer side
_VALUE_BANDWIDTH, _POSITION_BANDWIDTH = 0.5, 0.1  # squared distances; see `_propagate_error`
_MIN_WEIGHT = 0.1  # a cell that resembles no kept one is not corrected
_MAX_KEPT_CELLS = 512


@dataclass
class InpaintingVelocity:
    """A VelocityFn that leads to `start` where `mask` is 0. Cells near that edge start late."""

    velocity_fn: VelocityFn
    start: Tensor  # [B, C, H, W]
    mask: Tensor  # [B or 1, 1, H, W], from 0 to 1
    sigmas: Tensor

    def __post_init__(self) -> None:
        self._step_fractions = _soften_mask(self.mask).expand(len(self.start), -1, -1, -1)

    def __call__(self, latents: Tensor, sigma: Tensor) -> Tensor:
        remaining_fraction = float((self.sigmas[:-1] <= sigma).float().mean())
        is_mutable = self._step_fractions >= remaining_fraction - 1e-6
        predicted = latents - sigma * self.velocity_fn(latents, sigma)
        corrected = torch.stack(list(map(_propagate_error, predicted, self.start, is_mutable)))
        return (latents - torch.where(is_mutable, corrected, self.start)) / sigma


def _soften_mask(mask: Tensor) -> Tensor:
    """Return the fraction of the steps in which each cell may change."""
    radius = max(1, round(_RAMP_FRACTION * max(mask.shape[-2:])))
    eroded = depth = mask
    for _ in range(radius):
        eroded = -max_pool2d(-eroded, 3, 1, 1)
        depth = depth + eroded
    # Relative to the deepest cell nearby, so that a thin stroke is regenerated too.
    return mask * depth / max_pool2d(depth, 2 * radius + 1, 1, radius).clamp(min=1e-6)


def _propagate_error(predicted: Tensor, start: Tensor, is_mutable: Tensor) -> Tensor:
    """Add to each cell the prediction's error at the kept cells that are similar and near.

    At high noise the model cannot see the kept cells, and would choose another tone for the rest.
    Values are relative to their variance, and positions to the longer side. Shapes are [C, H, W].
    """
    kept = (~is_mutable).flatten().nonzero()[:, 0]
    kept = kept[:: 1 + len(kept) // _MAX_KEPT_CELLS]
    values, errors = predicted.flatten(1).T, (start - predicted).flatten(1).T
    sides = predicted.shape[-2:]
    positions = torch.cartesian_prod(*map(torch.arange, sides)).to(values) / max(sides)
    value_scale = (_VALUE_BANDWIDTH * values.var(dim=0).sum() + 1e-6).sqrt()
    features = torch.cat([values / value_scale, positions / _POSITION_BANDWIDTH**0.5], dim=1)
    weights = (-torch.cdist(features, features[kept]).square()).exp()
    corrections = weights @ errors[kept] / (weights.sum(dim=1, keepdim=True) + _MIN_WEIGHT)
    return predicted + corrections.T.reshape_as(predicted)

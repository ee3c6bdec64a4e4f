"""The rectified-flow objective: from (1 - sigma) * data + sigma * noise, predict noise - data."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from styleflow.sampling.flow import add_noise

from ..data.collate import Batch
from ..plan import TrainingPlan
from .perceptual import LatentPerceptualLoss

_SQRT_EPSILON = 1e-4  # the gradient of sqrt is infinite at 0


@dataclass(frozen=True)
class FlowMatchingObjective:
    plan: TrainingPlan
    device: torch.device
    root_loss: bool = False
    perceptual_weight: float = 0.0
    perceptual_loss: LatentPerceptualLoss | None = None

    def compute_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """The velocity's mean squared error plus the weighted perceptual distance, [B]."""
        family, sigmas = self.plan.family, batch.sigmas.view(-1, 1, 1, 1)
        noisy = add_noise(batch.targets, batch.noise, sigmas).to(self.device, self.plan.base_dtype)
        velocity = family.predict_velocity(model, noisy, batch.sigmas, batch.conditioning)
        errors, kept_fraction = (batch.noise - batch.targets).to(self.device) - velocity, 1.0
        if (token_weights := batch.conditioning.token_weights) is not None:
            # Tokens that `backdrop_tokens` dropped have no prediction, so they add no error.
            patch = torch.ones(family.spec.patch_size, family.spec.patch_size)
            mask = torch.kron(token_weights.sign(), patch)
            errors, kept_fraction = errors * mask.to(self.device), float(mask.mean())
        loss = self._apply_root(errors.square().mean(dim=(1, 2, 3)) / kept_fraction)
        if self.perceptual_loss is None:
            return loss

        # The predicted clean latents, noisy - sigma * velocity, equal targets + sigma * error.
        targets = batch.targets.to(self.device)
        predicted_targets = targets + sigmas.to(self.device) * errors
        distance = self.perceptual_loss(predicted_targets, targets)
        return loss + self.perceptual_weight * self._apply_root(distance)

    def _apply_root(self, loss: Tensor) -> Tensor:
        return take_root(loss) if self.root_loss else loss


def take_root(loss: Tensor) -> Tensor:
    """Down-weight the samples with large errors, such as complex prints."""
    return (loss + _SQRT_EPSILON).sqrt()

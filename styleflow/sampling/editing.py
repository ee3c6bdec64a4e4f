"""Edit latents by their instruction, after FlowEdit (Kulikov et al., 2024), with one noise sample.

The source pass measures the model's error on the noised source. The target pass samples from the
same noise and adds that error back, so equal instructions return the source exactly.
"""

from dataclasses import dataclass, field

from torch import Tensor
from torch.nn.functional import avg_pool2d

from .flow import VelocityFn

_AGREEMENT_BANDWIDTH = 0.6  # a squared distance of normalized latents, chosen by eye on Mini


@dataclass
class FlowEdit:
    """Sample twice with the same noise and schedule: with `wrap_source`, then `wrap_target`."""

    source: Tensor  # [B, C, H, W], normalized
    _source_predictions: list[Tensor] = field(default_factory=list)

    def wrap_source(self, velocity_fn: VelocityFn) -> VelocityFn:
        def follow_source(latents: Tensor, sigma: Tensor) -> Tensor:
            self._source_predictions.append(latents - sigma * velocity_fn(latents, sigma))
            return (latents - self.source.to(latents)) / sigma

        return follow_source

    def wrap_target(self, velocity_fn: VelocityFn) -> VelocityFn:
        source_predictions = iter(self._source_predictions)

        def correct_velocity(latents: Tensor, sigma: Tensor) -> Tensor:
            predicted = latents - sigma * velocity_fn(latents, sigma)
            source_predicted = next(source_predictions)
            # Where the two differ, the error would draw the source's outline over the new one.
            distance = (predicted - source_predicted).square().mean(dim=1, keepdim=True)
            distance = avg_pool2d(distance, 3, 1, 1, count_include_pad=False)
            agreement = (-distance / _AGREEMENT_BANDWIDTH).exp()
            error = self.source.to(latents) - source_predicted
            return (latents - predicted - agreement * error) / sigma

        return correct_velocity

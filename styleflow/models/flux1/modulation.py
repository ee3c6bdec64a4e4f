"""Precompute the blocks' AdaLN modulation for many steps in one batch.

A quarter of FLUX's weights map the timestep, guidance and pooled text to modulation vectors. These
do not depend on the latents, so the weights are read once per image and can stay offloaded.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from ..base import Conditioning, Transformer

_MAX_BATCH_ROWS = 256  # on FLUX, the outputs for one row take 2 MB


class CachedLinear(nn.Module):
    """Returns `cached_output` once if it is set; otherwise calls `layer`."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer
        self.cached_output: Tensor | None = None

    def forward(self, embedding: Tensor) -> Tensor:
        output, self.cached_output = self.cached_output, None
        return self.layer(embedding) if output is None else output


class FluxModulationCache:
    def __init__(self, transformer: Transformer, embeds_guidance: bool) -> None:
        self._embedder, self._embeds_guidance = transformer.time_text_embed, embeds_guidance
        self._wrappers = []
        for name, norm in list(transformer.named_modules()):
            if name.endswith((".norm", ".norm1", ".norm1_context")) and hasattr(norm, "linear"):
                norm.linear = CachedLinear(norm.linear)
                self._wrappers.append(norm.linear)
        self.layers = [wrapper.layer for wrapper in self._wrappers]

    def set_cached_outputs(self, outputs: Sequence[Tensor]) -> None:
        for wrapper, output in zip(self._wrappers, outputs, strict=True):
            wrapper.cached_output = output

    def precompute(
        self, sigmas: Tensor, conditioning: Conditioning, dtype: torch.dtype
    ) -> Iterator[Sequence[Tensor]]:
        """Yield the outputs of `layers` for each sigma, on the device of the text embeddings."""
        pooled = conditioning.text.pooled.to(dtype)
        for chunk in sigmas.split(max(1, _MAX_BATCH_ROWS // len(pooled))):
            timesteps = chunk.repeat_interleave(len(pooled)).to(pooled)
            scalars = [1000 * timesteps]  # the transformer scales both inputs by 1000
            if self._embeds_guidance and conditioning.guidance is not None:
                scalars.append(1000 * torch.full_like(timesteps, conditioning.guidance))
            embedding = nn.functional.silu(self._embedder(*scalars, pooled.repeat(len(chunk), 1)))
            outputs = [layer(embedding).split(len(pooled)) for layer in self.layers]
            yield from zip(*outputs, strict=True)

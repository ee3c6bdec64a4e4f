"""The layers that an adapter adds to a transformer, and LoRA merging."""

import torch
from torch import Tensor, nn

from .weights import INPUT_LAYER, Adapter

# The names that SeededInput has in a transformer, and so in the trainer's checkpoints.
NOISE_LAYER, SEED_WEIGHT = f"{INPUT_LAYER}.noise", f"{INPUT_LAYER}.seed.weight"
_MERGEABLE = (torch.float32, torch.bfloat16, torch.float16)


class SeededInput(nn.Module):
    """The input layer over [noise, seed] channels. `noise` is unmodified, so may be quantized."""

    def __init__(self, noise: nn.Module, seed_columns: Tensor) -> None:
        super().__init__()
        self.noise = noise
        hidden_size, channels = seed_columns.shape
        self.seed = nn.Linear(channels, hidden_size, bias=False, device="meta")
        self.seed.weight = nn.Parameter(seed_columns.clone())

    def forward(self, tokens: Tensor) -> Tensor:
        noise, seed = tokens.chunk(2, dim=-1)
        embedded: Tensor = self.noise(noise)
        return embedded + self.seed(seed.to(self.seed.weight.dtype)).to(embedded.dtype)


class LoraLinear(nn.Module):
    """An unmerged LoRA on a quantized layer, where rounding would erase a merged one."""

    def __init__(self, base: nn.Module, down: Tensor, up: Tensor) -> None:
        super().__init__()
        self.base, self.down, self.up = base, nn.Parameter(down), nn.Parameter(up)

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + x @ self.down.T @ self.up.T


def get_layer_shapes(transformer: nn.Module) -> dict[str, tuple[int, ...]]:
    return {
        name: (layer.out_features, layer.in_features)
        for name, layer in transformer.named_modules()
        if isinstance(layer, nn.Linear)
    }


@torch.no_grad()
def merge_lora(model: nn.Module, adapter: Adapter, strength: float, dtype: torch.dtype) -> None:
    for name, (down, up) in adapter.lora.items():
        layer, weight = model.get_submodule(name), model.get_parameter(f"{name}.weight")
        down, up = down.to(weight.device), up.to(weight.device) * strength
        if type(layer) is nn.Linear and type(weight.data) is Tensor and weight.dtype in _MERGEABLE:
            weight.data = torch.addmm(weight.float(), up, down).to(weight.dtype)
        else:
            model.set_submodule(name, LoraLinear(layer, down.to(dtype), up.to(dtype)))

"""The optimizer, the learning-rate schedule and the exponential moving average (EMA)."""

import functools
import math

import torch
from torch import Tensor, nn
from torch.distributed.tensor import DTensor, distribute_tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from .muon import AdamWithMuon
from .recipe import Recipe

_LATE_DECAY_FRACTION = 0.4
NamedParameters = dict[str, nn.Parameter]


def get_lr_scale(step: int, recipe: Recipe) -> float:
    """The fraction of the peak learning rate at the 0-based `step`."""
    warmup_steps = min(recipe.warmup_steps, recipe.steps // 2)
    if step < warmup_steps:
        return (step + 1) / warmup_steps
    if recipe.decay == "none":
        return 1
    progress = (step - warmup_steps) / (recipe.steps - warmup_steps)
    if recipe.decay == "late":
        return min(1, (1 - progress) / _LATE_DECAY_FRACTION)
    return (1 + math.cos(math.pi * progress)) / 2


def create_optimizer(parameters: NamedParameters, recipe: Recipe, bf16: bool) -> Optimizer:
    adamw, muon, lr = list[Tensor](), list[Tensor](), recipe.learning_rate
    for name, parameter in parameters.items():
        is_block_matrix = "blocks" in name and "norm" not in name and parameter.ndim == 2
        group = muon if recipe.optimizer == "muon" and is_block_matrix else adamw
        group.append(parameter)
    groups: list[dict] = [{"params": adamw}, {"params": muon, "lr": 2 * lr, "muon": True}]
    optimizer = AdamWithMuon(groups, lr, recipe.betas, weight_decay=recipe.weight_decay, fused=True)
    optimizer.orthogonalization_dtype = torch.bfloat16 if bf16 else torch.float32
    return optimizer


class TrainingState:
    """Everything that an optimizer step changes, and that a checkpoint therefore stores."""

    def __init__(self, parameters: NamedParameters, optimizer: Optimizer, recipe: Recipe) -> None:
        self.parameters, self.optimizer, self.ema_decay = parameters, optimizer, recipe.ema
        self.scheduler = LambdaLR(optimizer, functools.partial(get_lr_scale, recipe=recipe))
        self.ema = {name: p.detach().clone() for name, p in parameters.items() if recipe.ema}

    def clip_gradients(self, max_norm: float) -> float:
        """Return the gradients' norm before clipping, over all shards."""
        return float(_gather_tensor(nn.utils.clip_grad_norm_(self.parameters.values(), max_norm)))

    @torch.no_grad()
    def apply_gradients(self, step: int) -> None:
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.scheduler.step()
        decay = min(self.ema_decay, (1 + step) / (10 + step))  # the decay warms up
        for name, average in self.ema.items():
            average.lerp_(self.parameters[name], 1 - decay)

    def gather_export_weights(self) -> dict[str, Tensor]:
        return {name: _gather_tensor(w) for name, w in (self.ema or self.parameters).items()}

    def state_dict(self) -> dict[str, Tensor]:
        """Keys are "weight/NAME", "average/NAME" and "<optimizer state key>/NAME"."""
        state = {f"average/{name}": average for name, average in self.ema.items()}
        for name, parameter in self.parameters.items():
            state[f"weight/{name}"] = parameter
            state |= {f"{k}/{name}": value for k, value in self.optimizer.state[parameter].items()}
        return {key: _gather_tensor(value) for key, value in state.items()}

    @torch.no_grad()
    def load_state_dict(self, state: dict[str, Tensor], completed_steps: int) -> None:
        self.scheduler = LambdaLR(self.optimizer, self.scheduler.lr_lambdas, completed_steps - 1)
        # distribute_tensor is collective, and safetensors' key order differs between processes.
        for key, value in sorted(state.items()):
            prefix, name = key.split("/")
            parameter = self.parameters[name]
            value = value.to(parameter.device, copy=True)
            if isinstance(parameter, DTensor) and value.ndim:
                value = distribute_tensor(value, parameter.device_mesh, parameter.placements)
            if prefix == "weight":
                parameter.copy_(value)
            elif prefix == "average":
                self.ema[name] = value
            else:
                self.optimizer.state[parameter][prefix] = value


def _gather_tensor(tensor: Tensor) -> Tensor:
    """Return the full tensor on the CPU. Under FSDP, every process must call this."""
    return (tensor.full_tensor() if isinstance(tensor, DTensor) else tensor).detach().cpu()

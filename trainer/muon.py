"""The Muon optimizer: Nesterov momentum with an orthogonalized update for each matrix.

torch.optim.Muon always computes in bf16, which is many times slower than fp32 on most CPUs.
"""

from collections import defaultdict

import torch
from torch import Tensor

_MOMENTUM = 0.95


class AdamWithMuon(torch.optim.AdamW):
    """Applies Muon to the parameter groups with `muon=True`, and AdamW to the others."""

    orthogonalization_dtype = torch.float32

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if group.get("muon"):
                self._apply_muon(group["params"], group["lr"], group["weight_decay"])
        super().step()

    def _apply_muon(self, matrices: list[Tensor], lr: float, weight_decay: float) -> None:
        matrices_by_shape = defaultdict(list)
        for matrix in matrices:
            matrices_by_shape[matrix.shape].append(matrix)
        for shape, group in matrices_by_shape.items():
            momenta = torch.stack([self._update_momentum(matrix) for matrix in group])
            updates = orthogonalize(momenta.to(self.orthogonalization_dtype))
            step_size = lr * 0.2 * max(shape) ** 0.5  # matches the RMS of an AdamW update
            for matrix, update in zip(group, updates, strict=True):
                matrix.mul_(1 - lr * weight_decay).sub_(update, alpha=step_size)
                matrix.grad = None  # AdamW skips a parameter that has no gradient

    def _update_momentum(self, matrix: Tensor) -> Tensor:
        assert matrix.grad is not None
        state = self.state[matrix]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
        return matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Move every singular value close to 1 with five Newton-Schulz iterations."""
    is_tall = matrices.shape[-2] > matrices.shape[-1]
    x = matrices.mT if is_tall else matrices
    x = x / (x.norm(dim=(-2, -1), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x.mT if is_tall else x

"""Detect overflow in a model's output."""

from torch import Tensor

from ..errors import StyleFlowError


def check_finite(tensor: Tensor, source: str) -> Tensor:
    if not tensor.isfinite().all():
        raise StyleFlowError(
            f"{source} returned non-finite values, which decode to a black image. The usual cause "
            "is overflow in fp16: run in bf16 or fp32, and lower any extreme strength or guidance."
        )
    return tensor

"""Count the transfers of LoRA factors, which are `Tensor.to` calls on any device."""

from pathlib import Path
from unittest import mock

import torch
from comfy.patcher_extension import WrappersMP


def log_factor_transfers(model, rank, path):
    """Write one line to `path` for each model call: its transfers of matrices of this `rank`."""
    transfer = torch.Tensor.to

    def run_model(executor, *args, **kwargs):
        shapes = []

        def record_transfer(tensor, *to_args, **to_kwargs):
            shapes.append(tensor.shape)
            return transfer(tensor, *to_args, **to_kwargs)

        with mock.patch.object(torch.Tensor, "to", record_transfer):
            output = executor(*args, **kwargs)
        with Path(path).open("a", encoding="utf-8") as file:
            print(sum(len(shape) == 2 and rank in shape for shape in shapes), file=file)
        return output

    model = model.clone()
    model.add_wrapper(WrappersMP.APPLY_MODEL, run_model)
    return (model,)

"""Capture a function as a CUDA graph: at small sizes, kernel launches dominate FLUX's time."""

from collections.abc import Callable

import torch
from accelerate.utils import recursively_apply
from torch import Tensor, nn

from .devices import RESERVED_BYTES, get_free_bytes


def supports_cuda_graph(model: nn.Module, device: torch.device) -> bool:
    """Offloaded and quantized weights run Python at each call, and a graph retains its memory."""
    weights = list(model.parameters())
    is_plain = all(type(w) is nn.Parameter and w.is_floating_point() for w in weights)
    is_resident = all(weight.is_cuda for weight in weights)
    return is_plain and is_resident and get_free_bytes(device) > 2 * RESERVED_BYTES


class CudaGraphRunner:
    """Wraps a function whose tensors are all on `device`. Keeps a graph for the latest shapes."""

    def __init__(self, function: Callable, device: torch.device) -> None:
        self._function, self._device = function, device
        self._stream = torch.cuda.Stream(device)
        self._signature: object = None
        self._captured: tuple[torch.cuda.CUDAGraph, list[Tensor], object] | None = None

    def __call__(self, *args: object, **kwargs: object) -> object:
        signature = recursively_apply(lambda tensor: (tensor.shape, tensor.dtype), (args, kwargs))
        if signature != self._signature:
            # Warm up: a graph must not capture the first call's kernel setup and compilation.
            self._signature = self._captured = None
            result = self._function(*args, **kwargs)
            self._signature = signature
            return result
        with torch.cuda.device(self._device):
            self._captured = self._captured or self._capture_graph(args, kwargs)
            graph, static_inputs, static_output = self._captured
            for static, tensor in zip(static_inputs, _list_tensors((args, kwargs)), strict=True):
                static.copy_(tensor)
            graph.replay()
        return recursively_apply(torch.clone, static_output)

    def _capture_graph(self, *inputs: object) -> tuple[torch.cuda.CUDAGraph, list[Tensor], object]:
        args, kwargs = recursively_apply(torch.clone, inputs)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            output = self._function(*args, **kwargs)
        return graph, _list_tensors((args, kwargs)), output


def _list_tensors(nested: object) -> list[Tensor]:
    tensors: list[Tensor] = []
    recursively_apply(tensors.append, nested)
    return tensors

"""Run a command of any StyleFlow checkout, and print when it was inside a model or a step.

It uses only PyTorch's global hooks, so that it measures every version in the same way. Usage,
from the checkout: python probe.py MODULE ARGUMENT...
"""

import importlib.abc
import json
import runpy
import sys
import time
from collections.abc import Callable
from typing import Any

_MODEL_CLASSES = ("FluxTransformer2DModel", "Encoder", "Decoder")  # the last two are the VAE's
_events: list[tuple[str, float]] = []


def _create_hook(event: str) -> Callable[..., None]:
    def record(module: object, *_: object) -> None:
        if type(module).__name__ in _MODEL_CLASSES:
            _events.append((event, time.perf_counter()))

    return record


def _install_hooks() -> None:
    import torch
    from torch.optim.optimizer import register_optimizer_step_post_hook

    backward = torch.Tensor.backward

    def timed_backward(*args: Any, **kwargs: Any) -> None:
        _events.append(("enter", time.perf_counter()))
        backward(*args, **kwargs)
        _events.append(("exit", time.perf_counter()))

    torch.Tensor.backward = timed_backward  # type: ignore[method-assign]
    torch.nn.modules.module.register_module_forward_pre_hook(_create_hook("enter"))
    torch.nn.modules.module.register_module_forward_hook(_create_hook("exit"))
    register_optimizer_step_post_hook(lambda *_: _events.append(("step", time.perf_counter())))


class _InstallBeforeModels(importlib.abc.MetaPathFinder):
    """Waits for the command's own import of PyTorch, whose timing is part of the measurement."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "diffusers.models" and self in sys.meta_path:
            sys.meta_path.remove(self)
            _install_hooks()


if __name__ == "__main__":
    sys.path[0], sys.argv = "", sys.argv[1:]
    sys.meta_path.insert(0, _InstallBeforeModels())
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    print(json.dumps(_events))

"""Repair ComfyUI's list of loaded models after a failed or interrupted run.

An entry has weak references to a patcher and its parent, and switches to the parent when the
patcher is freed. A traceback leaves the patcher in a reference cycle, so the garbage collector can
free both in one pass. ComfyUI never replaces such a dead entry while its weights exist: it warns
of a leak at every load, and a ControlNet raises AttributeError.
"""

from comfy import model_management
from comfy.patcher_extension import WrapperExecutor
from torch import Tensor


def repair_dead_entries(executor: WrapperExecutor, *args: object, **kwargs: object) -> Tensor:
    """An OUTER_SAMPLE wrapper that assigns the sampled patcher to its weights' dead entries."""
    patcher = executor.class_obj.model_patcher
    # These strong references also keep a live entry from dying before ComfyUI replaces it.
    entries = [
        (entry, entry.model)
        for entry in model_management.current_loaded_models
        if entry.real_model() is patcher.model
    ]
    for entry, loaded_patcher in entries:
        if loaded_patcher is None:
            entry._set_model(patcher)
    return executor(*args, **kwargs)

"""Apply a LoRA that is keyed by diffusers' layer names to a ComfyUI MODEL of any family."""

import contextlib
from collections import defaultdict
from collections.abc import Callable

import comfy.lora
import comfy.utils
import torch
from comfy.model_patcher import ModelPatcher
from comfy.patcher_extension import CallbacksMP, WrapperExecutor, WrappersMP
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from ...styleflow.adapter.weights import LoraWeights
from .attachment import ATTACHMENT_KEY

# ComfyUI's address of a weight: its key, or (key, (dim, start, length) or None[, transform]).
PatchTarget = str | tuple

_MERGEABLE_DTYPES = {torch.float32, torch.bfloat16, torch.float16}


def apply_lora(
    model: ModelPatcher, lora: dict[str, LoraWeights], targets: dict[str, PatchTarget], scale: float
) -> None:
    """Merge into full-precision layers. On the others, add the LoRA to the layer's output."""
    merged_tensors: dict[str, Tensor] = {}
    unmerged: dict[str, list[LoraWeights]] = defaultdict(list)
    for name, (down, up) in lora.items():
        layer_name = _parse_target(targets[name])[0]
        layer = comfy.utils.get_attr(model.model, layer_name)
        if _is_mergeable(layer):
            merged_tensors |= {f"{name}.lora_down.weight": down, f"{name}.lora_up.weight": up}
        else:
            aligned_up = _align_rows(up, targets[name], layer.out_features)
            unmerged[layer_name].append((down, aligned_up * scale))
    patches = comfy.lora.load_lora(merged_tensors, {name: targets[name] for name in lora})
    model.add_patches(patches, scale)
    if unmerged:
        wrapper = _UnmergedLora({name: _LoraHook(factors) for name, factors in unmerged.items()})
        model.add_wrapper_with_key(WrappersMP.APPLY_MODEL, ATTACHMENT_KEY, wrapper)
        model.add_callback_with_key(CallbacksMP.ON_DETACH, ATTACHMENT_KEY, wrapper.release_factors)


def get_layer_shape(model: ModelPatcher, target: PatchTarget) -> tuple[int, int] | None:
    """(out_features, in_features) of a linear layer. A quantized weight's own shape differs."""
    layer_name, weight_slice, _ = _parse_target(target)
    try:
        layer = comfy.utils.get_attr(model.model, layer_name)
        return weight_slice[2] if weight_slice else layer.out_features, layer.in_features
    except AttributeError:
        return None


class _LoraHook:
    """A forward hook of a linear layer, which neither reads nor writes its weight.

    Merging would round most of the LoRA away in 8 bits. ComfyUI's weight wrappers are no
    alternative: under dynamic VRAM, they receive the resident weight itself at every step.
    """

    def __init__(self, factors: list[LoraWeights]) -> None:
        downs, ups = zip(*factors, strict=True)  # several for a fused layer, such as qkv
        self._down, self._up = torch.cat(downs), torch.cat(ups, dim=1)
        self.device_factors: dict[tuple[torch.device, torch.dtype], LoraWeights] = {}

    def __call__(self, _layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        key = output.device, output.dtype
        if (factors := self.device_factors.get(key)) is None:
            factors = self.device_factors[key] = self._down.to(*key), self._up.to(*key)
        down, up = factors
        low_rank = linear(inputs[0].to(output.dtype), down).flatten(0, -2)
        return torch.addmm(output.flatten(0, -2), low_rank, up.T).view(output.shape)


class _UnmergedLora:
    """An APPLY_MODEL wrapper. It registers the hooks for one call, since clones share layers."""

    def __init__(self, hooks: dict[str, _LoraHook]) -> None:
        self._hooks = hooks

    def __call__(self, executor: WrapperExecutor, *args: object, **kwargs: object) -> Tensor:
        with contextlib.ExitStack() as stack:
            for layer_name, hook in self._hooks.items():
                layer = comfy.utils.get_attr(executor.class_obj, layer_name)
                stack.enter_context(layer.register_forward_hook(hook))
            return executor(*args, **kwargs)

    def release_factors(self, *_: object) -> None:
        """Free the device's copies of the factors when ComfyUI unloads the model."""
        for hook in self._hooks.values():
            hook.device_factors.clear()


def _is_mergeable(layer: nn.Module) -> bool:
    if type(layer.weight) not in (nn.Parameter, Tensor):  # GGUF and scaled fp8 use subclasses
        return False
    # Under dynamic VRAM, `weight` keeps the file's dtype, and is cast to this one on the device.
    device_dtype = getattr(layer, "weight_comfy_model_dtype", None) or layer.weight.dtype
    return {layer.weight.dtype, device_dtype} <= _MERGEABLE_DTYPES


def _align_rows(up: Tensor, target: PatchTarget, out_features: int) -> Tensor:
    """Convert `up` from the rows of diffusers' layer to those of ComfyUI's."""
    _, weight_slice, transform = _parse_target(target)
    if transform:
        up = transform(up)
    start = weight_slice[1] if weight_slice else 0
    return pad(up, (0, 0, start, out_features - start - len(up)))


def _parse_target(
    target: PatchTarget,
) -> tuple[str, tuple[int, int, int] | None, Callable[[Tensor], Tensor] | None]:
    """Return (layer name, weight slice, transform)."""
    key, weight_slice, *transforms = (target, None) if isinstance(target, str) else target
    return key.removesuffix(".weight"), weight_slice, transforms[0] if transforms else None

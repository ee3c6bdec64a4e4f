"""Select the device and the dtype, and offload the weights that do not fit."""

import logging
from collections.abc import Iterable

import accelerate
import psutil
import torch
from torch import nn

from ..errors import StyleFlowError

RESERVED_BYTES = 3 * 2**30  # for the activations of the transformer and the VAE at 512 px


def select_device(name: str | None = None) -> torch.device:
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        raise StyleFlowError(f"device: {name} is not available. Use cpu, or omit it.") from None


def has_gpu() -> bool:
    return torch.cuda.is_available() or torch.mps.is_available()


def has_fast_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies bf16 natively. Emulation is many times slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    can_query = device.type == "cpu" and hasattr(torch.cpu, "get_capabilities")  # recent PyTorch
    return can_query and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def select_dtype(device: torch.device, parameter_count: int) -> torch.dtype:
    """Never fp16, which overflows in FLUX. Emulated bf16 only if fp32 exceeds the system's RAM."""
    if device.type != "cpu" or has_fast_bf16(device):
        return torch.bfloat16 if parameter_count > 10**8 else torch.float32
    fp32_bytes = 4 * 2 * parameter_count  # the text encoders are at most as large
    return torch.float32 if fp32_bytes < psutil.virtual_memory().total else torch.bfloat16


def warn_if_large_on_cpu(model: str, parameter_count: int, device: torch.device) -> None:
    if device.type == "cpu" and parameter_count > 10**9:
        remedy = "If there is an NVIDIA GPU, install PyTorch's CUDA build (see the README)."
        logging.getLogger(__name__).warning(
            "%s will run on the CPU, which takes minutes per step. %s",
            model,
            "Set device to cuda." if torch.cuda.is_available() else remedy,
        )


def check_total_memory(model: str, weight_bytes: int) -> None:
    """Reject a model whose weights exceed the system's RAM and GPU memory together."""
    total_bytes = psutil.virtual_memory().total
    if torch.cuda.is_available():
        total_bytes += torch.cuda.mem_get_info()[1]
    required_bytes = weight_bytes + RESERVED_BYTES
    if required_bytes > total_bytes:
        raise StyleFlowError(
            f"{model} needs {required_bytes / 1e9:.0f} GB of RAM and GPU memory together, and "
            f"this machine has {total_bytes / 1e9:.0f} GB. Use mini, or its fp8 file in ComfyUI."
        )


def get_free_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    return float("inf")


def dispatch_modules(
    modules: Iterable[nn.Module],
    device: torch.device,
    offload_first: Iterable[nn.Module] = (),
    pixel_count: int = 0,
) -> None:
    """Move `modules` to `device` in order. One that does not fit is offloaded to the CPU: only
    its submodules in `offload_first` if the remainder then fits, and otherwise all of it."""
    reserved_bytes = RESERVED_BYTES * max(1, pixel_count / 2**19)  # decoding grows with the image
    free_bytes, offload_first = get_free_bytes(device) - reserved_bytes, set(offload_first)
    for module in modules:
        submodules = offload_first.intersection(module.modules())
        total_bytes = _count_bytes(module)
        resident_bytes = total_bytes - sum(map(_count_bytes, submodules))
        if total_bytes <= free_bytes or total_bytes < RESERVED_BYTES // 16:
            module.to(device)
            free_bytes -= total_bytes
        elif resident_bytes <= free_bytes:
            for submodule in submodules:
                accelerate.cpu_offload(submodule, device)
            for tensor in (*module.parameters(), *module.buffers()):
                if not tensor.is_meta:  # an offloaded weight is a placeholder on the meta device
                    tensor.data = tensor.data.to(device)
            free_bytes -= resident_bytes
        else:
            accelerate.cpu_offload(module, device)


def _count_bytes(module: nn.Module) -> int:
    return sum(weight.numel() * weight.element_size() for weight in module.parameters())

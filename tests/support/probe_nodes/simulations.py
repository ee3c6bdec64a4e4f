"""Nodes that stand in for a GPU and for large models, around ComfyUI's real code."""

import functools
import math
from types import SimpleNamespace
from unittest import mock

import comfy.controlnet
import comfy.ldm.flux.math
import comfy.ops
import comfy.sd
import folder_paths
import torch
from comfy.ldm.flux.controlnet import ControlNetFlux
from comfy.ldm.modules import attention
from comfy.patcher_extension import WrappersMP


def forward_with_resident_weight(layer, hidden):
    """Run dynamic VRAM's own cast, on a weight that stays allocated between steps."""
    if not hasattr(layer, "_v_weight"):
        layer._v_weight = layer.weight.to(layer.weight_comfy_model_dtype, copy=True)
        layer._v_bias = layer.bias
        layer._prefetch = {"resident": True, "signature": True}
    dtype, device = hidden.dtype, hidden.device
    weight, bias = comfy.ops.resolve_cast_module_with_vbar(layer, dtype, device, dtype, None, False)
    return torch.nn.functional.linear(hidden, weight, bias)


def load_resident_model(file_dtype, resident_dtype):
    path = folder_paths.get_full_path("diffusion_models", "rounded.safetensors")
    model = comfy.sd.load_diffusion_model(path, {"dtype": getattr(torch, file_dtype)})
    for layer in model.model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.comfy_cast_weights = True
            layer.weight_comfy_model_dtype = getattr(torch, resident_dtype)
            forward = functools.partial(forward_with_resident_weight, layer)
            layer.forward_comfy_cast_weights = forward
    return (model,)


def sageattn(query, key, value, **_):
    """Like SageAttention's CUDA kernels, accept `attn_mask` and ignore it."""
    return torch.nn.functional.scaled_dot_product_attention(query, key, value)


def attend_without_mask(query, key, value, heads, **_):
    return attention.attention_pytorch(query, key, value, heads, skip_reshape=True)


def run_with_backend(backend, executor, *args, **kwargs):
    sage = {"sageattn": sageattn, "SAGE_ATTENTION_SUPPORTS_MASK": True}
    with (
        mock.patch.multiple(attention, create=True, **sage),
        mock.patch.object(comfy.ldm.flux.math, "optimized_attention", backend),
    ):
        return executor(*args, **kwargs)


def set_attention_backend(model, name):
    """`override` is KJNodes' sage patch. Any other name acts like a command-line flag."""
    model = model.clone()
    if name == "override":
        model.set_model_optimized_attention(attend_without_mask)
    else:
        backend = attend_without_mask if name == "unhooked" else getattr(attention, name)
        model.add_wrapper(WrappersMP.APPLY_MODEL, functools.partial(run_with_backend, backend))
    return (model,)


def load_random_redux():
    tokens = torch.randn(1, 200, 32, generator=torch.Generator().manual_seed(0))
    return comfy.sd.StyleModel(torch.clone), SimpleNamespace(last_hidden_state=tokens)


def load_random_controlnet(model):
    config = model.model.model_config.unet_config
    network = ControlNetFlux(latent_input=True, operations=comfy.ops.manual_cast, **config)
    generator = torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        std = 1 / math.sqrt(parameter.shape[-1]) if parameter.ndim == 2 else 0.5
        parameter.data.normal_(std=std, generator=generator)
    options = {"compression_ratio": 1, "extra_conds": ["y", "guidance"]}
    options["latent_format"] = model.model.latent_format
    return (comfy.controlnet.ControlNet(network, load_device=model.load_device, **options),)

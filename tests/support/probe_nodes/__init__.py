"""Nodes that expose the ComfyUI process's state to the tests, or simulate a part of it."""

import gc
import sys

import comfy.model_detection
import comfy.utils
import psutil
import safetensors.torch
import torch

import nodes

from . import garbage_collection, klein, segmentation, simulations, transfers


def convert_checkpoint(source_path, output_path):
    """Convert a transformer's state dict from diffusers' keys to ComfyUI's."""
    diffusers_state = comfy.utils.load_torch_file(source_path)
    state = comfy.model_detection.convert_diffusers_mmdit(diffusers_state)
    safetensors.torch.save_file({key: tensor.clone() for key, tensor in state.items()}, output_path)
    return {"ui": {}}


def save_tensor(value, path):
    if isinstance(value, list):  # CONDITIONING
        value = value[0][0]
    elif isinstance(value, dict):  # LATENT
        value = value["samples"]
    safetensors.torch.save_file({"value": value.contiguous()}, path)
    return {"ui": {}}


def load_mini_twice():
    """Return the weights of the layer that ComfyUI's conversion reorders, from both loads."""
    loader = sys.modules[nodes.NODE_CLASS_MAPPINGS["StyleFlowLoader"].__module__]
    adapter = loader.load_adapter(loader.MINI_PATH)
    models = [loader.load_mini(adapter, adapter.config.small_base)[0].model for _ in range(2)]
    layers = [model.diffusion_model.final_layer.adaLN_modulation[1] for model in models]
    return (torch.stack([layer.weight.detach() for layer in layers]),)


def get_file_name(name):
    return (name,)


def get_process_info():
    return {"ui": {"rss_bytes": [psutil.Process().memory_info().rss], "sys_path": list(sys.path)}}


def count_tensor_bytes():
    """Unlike the resident set size, this is exact, so a few runs show a leak."""
    gc.collect()
    tensors = [
        item for item in gc.get_objects() if type(item) in (torch.Tensor, torch.nn.Parameter)
    ]
    storages = [tensor.untyped_storage() for tensor in tensors]
    return {"ui": {"bytes": [sum({item.data_ptr(): item.nbytes() for item in storages}.values())]}}


class WildcardType(str):
    """A socket type that passes ComfyUI's `!=` check against every other type."""

    def __ne__(self, other):
        return False


def create_node(function, *return_types, **socket_types):
    required = {name: (socket_type, {}) for name, socket_type in socket_types.items()}
    attributes = {
        "INPUT_TYPES": staticmethod(lambda: {"required": required}),
        "RETURN_TYPES": return_types,
        "OUTPUT_NODE": not return_types,
        "FUNCTION": "execute",
        "execute": staticmethod(function),
        "IS_CHANGED": staticmethod(lambda **_: float("nan")),  # never cached
    }
    return type(function.__name__, (), attributes)


NODE_CLASS_MAPPINGS = {
    "ConvertCheckpoint": create_node(
        convert_checkpoint, source_path="STRING", output_path="STRING"
    ),
    "SaveTensor": create_node(save_tensor, value=WildcardType("*"), path="STRING"),
    "GetProcessInfo": create_node(get_process_info),
    "CountTensorBytes": create_node(count_tensor_bytes),
    "SetFastSegmentation": create_node(segmentation.set_fast_segmentation, is_enabled="BOOLEAN"),
    "PauseCollection": create_node(garbage_collection.pause_collection),
    "ResumeCollection": create_node(garbage_collection.resume_collection),
    "GetFileName": create_node(get_file_name, "COMBO", name="STRING"),
    "LoadRandomKleinEncoders": create_node(klein.load_encoders, "CLIP", "VAE", directory="STRING"),
    "UseKlein9BTokenizer": create_node(klein.use_9b_tokenizer, "CLIP", clip="CLIP"),
    "EstimateMemory": create_node(
        klein.estimate_memory, "TENSOR", model="MODEL", conditioning="CONDITIONING"
    ),
    "LoadMiniTwice": create_node(load_mini_twice, "TENSOR"),
    "SetKleinSupport": create_node(klein.set_klein_support, is_supported="BOOLEAN"),
    "LoadResidentModel": create_node(
        simulations.load_resident_model, "MODEL", file_dtype="STRING", resident_dtype="STRING"
    ),
    "SetAttentionBackend": create_node(
        simulations.set_attention_backend, "MODEL", model="MODEL", name="STRING"
    ),
    "LogFactorTransfers": create_node(
        transfers.log_factor_transfers, "MODEL", model="MODEL", rank="INT", path="STRING"
    ),
    "LoadRandomRedux": create_node(
        simulations.load_random_redux, "STYLE_MODEL", "CLIP_VISION_OUTPUT"
    ),
    "LoadRandomControlNet": create_node(
        simulations.load_random_controlnet, "CONTROL_NET", model="MODEL"
    ),
}

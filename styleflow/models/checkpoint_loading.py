"""Load a transformer from a diffusers directory, or from a single safetensors or GGUF file."""

import re
from pathlib import Path

import safetensors
import torch
from diffusers import GGUFQuantizationConfig
from diffusers.models.model_loading_utils import load_gguf_checkpoint
from torch import Tensor

from ..errors import StyleFlowError
from ..runtime.gguf import dequantize_vectors, replace_gguf_layers
from . import hub
from .base import Transformer
from .checkpoint_header import SCALE_KEY, CheckpointHeader, read_checkpoint_header

_FP8_METADATA_KEY = re.compile(r"^scaled_fp8$|\.(scale_input|input_scale|comfy_quant)$")


def load_transformer(
    model_class: type[Transformer],
    model: str,
    components: str,
    dtype: torch.dtype,
    **config: object,
) -> Transformer:
    """A single file takes its config from `components`, with the overrides in `config`."""
    if not Path(model).is_file():
        return hub.load_component(model_class, model, "transformer", torch_dtype=dtype)
    header = read_checkpoint_header(Path(model))
    directory = hub.fetch_files(components, "transformer/config.json")
    kwargs = {"config": str(directory), "subfolder": "transformer", "torch_dtype": dtype, **config}
    if header.is_gguf:
        kwargs["quantization_config"] = GGUFQuantizationConfig(compute_dtype=dtype)
    try:
        transformer = model_class.from_single_file(read_weights(header, dtype), **kwargs)
    except (ValueError, KeyError, IndexError, RuntimeError, NotImplementedError) as error:
        raise StyleFlowError(
            f"{header.path} does not load as the transformer of {components} ({error}). "
            "Set components to the model that the file was made from."
        ) from None
    replace_gguf_layers(transformer)
    return transformer


def read_weights(header: CheckpointHeader, dtype: torch.dtype) -> dict[str, Tensor]:
    """Return the weights, with fp8 scales applied, under names that diffusers can convert."""
    if header.is_gguf:
        tensors = dequantize_vectors(load_gguf_checkpoint(str(header.path)))
        weights = {key: tensors[header.prefix + key] for key in header.shapes}
    else:
        weights = _read_safetensors(header, dtype)
    # ComfyUI saves an RMS norm's parameter as `weight`; the original name is `scale`.
    return {re.sub(r"(query|key)_norm\.weight$", r"\1_norm.scale", k): weights[k] for k in weights}


def _read_safetensors(header: CheckpointHeader, dtype: torch.dtype) -> dict[str, Tensor]:
    scale_keys = {SCALE_KEY.sub(".weight", k): k for k in header.shapes if SCALE_KEY.search(k)}
    weights = {}
    with safetensors.safe_open(header.path, "pt") as file:
        for key in header.shapes:
            if SCALE_KEY.search(key) or _FP8_METADATA_KEY.search(key):
                continue
            weight = file.get_tensor(header.prefix + key)
            if key in scale_keys:  # one scale for the tensor, or one for each row
                scale = file.get_tensor(header.prefix + scale_keys[key])
                weight = weight.float() * scale.float().reshape(-1, 1)
            weights[key] = weight.to(dtype)
    return weights

"""Identify a transformer checkpoint's layout from its header, before any weight is read."""

import re
from dataclasses import dataclass
from pathlib import Path

import gguf
import safetensors

from ..errors import StyleFlowError

_COMFYUI_PREFIX = "model.diffusion_model."  # in all-in-one checkpoints, and from ModelSave
_SUPPORTED = "Use a bf16, fp16, fp8 (plain, scaled or mixed) or GGUF file."
_FLOAT_DTYPES = {"F64", "F32", "F16", "BF16", "F8_E4M3", "F8_E5M2"}
_UNSUPPORTED_KEYS = {
    r"\.quant_state\.bitsandbytes|\.SCB$": "a bitsandbytes (NF4, FP4 or int8) checkpoint",
    r"\.(qweight|wscales)$": "a Nunchaku (SVDQuant) checkpoint",
    r"\.weight_scale_2$": "an NVFP4 checkpoint",
    r"\._(data|scale)$": "a Quanto checkpoint",
    r"\.lora[._](A|B|up|down)\b": "a LoRA, not a base model",
    r"^distilled_guidance_layer\.": "a Chroma checkpoint",
}
SCALE_KEY = re.compile(r"\.(scale_weight|weight_scale)$")


@dataclass(frozen=True)
class CheckpointHeader:
    """Describes the transformer's tensors. Keys are without `prefix`."""

    path: Path
    prefix: str
    shapes: dict[str, tuple[int, ...]]
    dtypes: dict[str, str]  # safetensors' names; empty for GGUF

    @property
    def is_gguf(self) -> bool:
        return self.path.suffix.lower() == ".gguf"

    @property
    def input_layer_shape(self) -> tuple[int, ...]:
        """(hidden size, input channels)"""
        shape = self.shapes.get("img_in.weight") or self.shapes.get("x_embedder.weight")
        if not shape or not self.has_key_prefix("single_blocks.", "single_transformer_blocks."):
            raise StyleFlowError(f"{self.path} is not a FLUX transformer. Pass a FLUX checkpoint.")
        return shape

    def has_key_prefix(self, *prefixes: str) -> bool:
        return any(key.startswith(prefixes) for key in self.shapes)


def read_checkpoint_header(path: Path) -> CheckpointHeader:
    """Raises StyleFlowError, with the layout's name, for a file that would not load correctly."""
    if path.suffix.lower() not in (".safetensors", ".sft", ".gguf"):
        raise StyleFlowError(
            f"model must be .safetensors or .gguf, got {path}. Other weight formats can "
            "run code when loaded."
        )
    try:
        shapes, dtypes = _read_tensor_info(path)
    except (safetensors.SafetensorError, OSError, ValueError, IndexError) as error:
        message = f"{path} is truncated or not a {path.suffix} file ({error}). Download it again."
        raise StyleFlowError(message) from None
    prefix = _COMFYUI_PREFIX if any(key.startswith(_COMFYUI_PREFIX) for key in shapes) else ""
    header = CheckpointHeader(
        path,
        prefix,
        {key.removeprefix(prefix): shapes[key] for key in shapes if key.startswith(prefix)},
        {key.removeprefix(prefix): dtypes[key] for key in dtypes if key.startswith(prefix)},
    )
    if layout := _name_unsupported_layout(header):
        raise StyleFlowError(f"{path} is {layout}, which StyleFlow cannot load. {_SUPPORTED}")
    return header


def _read_tensor_info(path: Path) -> tuple[dict[str, tuple[int, ...]], dict[str, str]]:
    if path.suffix.lower() == ".gguf":
        tensors = gguf.GGUFReader(path).tensors  # GGUF lists the fastest axis first
        return {tensor.name: tuple(map(int, tensor.shape[::-1])) for tensor in tensors}, {}
    with safetensors.safe_open(path, "pt") as file:
        slices = {key: file.get_slice(key) for key in list(file.keys())}
        shapes = {key: tuple(item.get_shape()) for key, item in slices.items()}
        return shapes, {key: item.get_dtype() for key, item in slices.items()}


def _name_unsupported_layout(header: CheckpointHeader) -> str | None:
    for pattern, layout in _UNSUPPORTED_KEYS.items():
        if any(re.search(pattern, key) for key in header.shapes):
            return layout
    for key, dtype in header.dtypes.items():
        if key.endswith(".weight") and dtype not in _FLOAT_DTYPES:
            return f"an integer-quantized checkpoint ({key} is {dtype})"
        is_scale, shape = SCALE_KEY.search(key), header.shapes[key]
        is_per_block = any(length > 1 for length in shape[1:])
        if is_scale and (is_per_block or dtype not in _FLOAT_DTYPES):
            return f"a block-scaled checkpoint, such as MXFP8 ({key} is {dtype} {list(shape)})"
        if "scale" in key.rpartition(".")[2] and not (is_scale or _is_known_scale(key)):
            return f"quantized in an unknown layout (it has {key})"
    return None


def _is_known_scale(key: str) -> bool:
    """An RMS norm's weight, or fp8 metadata that only an fp8 matrix multiplication needs."""
    return key == "scaled_fp8" or key.endswith(("_norm.scale", ".scale_input", ".input_scale"))


def check_directory_weights(directory: Path) -> None:
    """diffusers would load scaled fp8 weights from a directory without their scales."""
    config_path = directory / "config.json"
    if config_path.is_file() and b'"quantization_config"' in config_path.read_bytes():
        return  # diffusers' own quantized formats
    for path in directory.glob("*.safetensors"):
        if any(map(SCALE_KEY.search, read_checkpoint_header(path).shapes)):
            raise StyleFlowError(
                f"{path} is a scaled fp8 checkpoint, which loads only as a single file. Set model "
                f"to that file, and components to {directory.parent}."
            )

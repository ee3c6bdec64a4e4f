"""The adapter file: a diffusers LoRA, with an AdapterConfig in its safetensors header."""

import json
import math
import re
from pathlib import Path

import safetensors.torch
import torch
from pydantic import ValidationError
from torch import Tensor

from ..config.adapter import FORMAT_VERSION, AdapterConfig
from ..config.spec import get_spec
from ..config.validation import format_validation_error
from ..errors import StyleFlowError
from ..storage.files import write_bytes
from ..storage.hashing import hash_file
from .weights import INPUT_LAYER, Adapter, LoraWeights

MINI_PATH = Path(__file__).parents[1] / "assets" / "styleflow-mini.safetensors"

_HEADER_KEY = "styleflow"
_BASE_PREFIX = "base."
# Without this tensor, ComfyUI's stock LoRA loader silently drops the seed columns.
_RESHAPE_KEY = f"transformer.{INPUT_LAYER}.reshape_weight"
_LORA_KEY = re.compile(r"transformer\.(?P<layer>.+)\.(?P<part>lora_[AB]\.weight|alpha)")


def save_adapter(
    adapter: Adapter, path: Path, extra_header: dict[str, str] | None = None, kind: str = ""
) -> None:
    lora = dict(adapter.lora)
    tensors = {_BASE_PREFIX + key: weight.half() for key, weight in adapter.base_weights.items()}
    if (columns := adapter.seed_columns) is not None:
        # Store the seed columns S as a standard LoRA: A = [[down, 0], [0, I]] and B = [up, S].
        hidden_size, channels = columns.shape
        down, up = lora.get(INPUT_LAYER, (torch.zeros(0, channels), torch.zeros(hidden_size, 0)))
        lora[INPUT_LAYER] = torch.block_diag(down, torch.eye(channels)), torch.cat([up, columns], 1)
        tensors[_RESHAPE_KEY] = torch.tensor([hidden_size, 2 * channels])
    for layer, (down, up) in lora.items():
        tensors[f"transformer.{layer}.lora_A.weight"] = down
        tensors[f"transformer.{layer}.lora_B.weight"] = up
    tensors = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
    header = {_HEADER_KEY: adapter.config.model_dump_json()} | (extra_header or {})
    write_bytes(path, safetensors.torch.save(tensors, header), kind)


def read_header(path: Path) -> dict[str, str]:
    if not path.is_file():
        raise StyleFlowError(f"{path}: no such file. Pass the path of a .safetensors file.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            return file.metadata() or {}
    except (safetensors.SafetensorError, OSError) as error:
        raise StyleFlowError(
            f"{path} is truncated or not a safetensors file ({error}). Download or export it again."
        ) from None


def has_adapter_config(path: Path) -> bool:
    is_safetensors = path.suffix.lower() in (".safetensors", ".sft")
    return is_safetensors and path.is_file() and _HEADER_KEY in read_header(path)


def load_config(path: Path) -> AdapterConfig:
    return _parse_config(read_header(path), path)


def load_adapter(path: Path) -> Adapter:
    """Load a file written by `save_adapter`, or one in the paper authors' format."""
    header = read_header(path)
    adapter = Adapter(_parse_config(header, path), name=str(path), digest=hash_file(path))
    spec = get_spec(adapter.config)
    layers: dict[str, dict[str, Tensor]] = {}
    with safetensors.safe_open(path, "pt") as file:
        for key in sorted(set(file.keys()) - {_RESHAPE_KEY}):
            match = _LORA_KEY.fullmatch(key)
            if not match and not (spec.embeds_base and key.startswith(_BASE_PREFIX)):
                raise StyleFlowError(
                    f"{path} is not a StyleFlow adapter: unexpected key {key}. "
                    "Use a file written by `python -m trainer`, or one in the authors' format."
                )
            # Copy the tensor, because Windows cannot replace a file that is memory-mapped.
            tensor = file.get_tensor(key).to(torch.float32, copy=True)
            if not tensor.isfinite().all():
                raise StyleFlowError(
                    f"{path} has non-finite values in {key}. Use an earlier checkpoint of its run."
                )
            if match:
                layers.setdefault(match["layer"], {})[match["part"]] = tensor
            else:
                adapter.base_weights[key.removeprefix(_BASE_PREFIX)] = tensor
    peft_config = _parse_peft_config(header, path)
    for layer, parts in layers.items():
        adapter.lora[layer] = _scale_lora(layer, parts, peft_config, path)
    if spec.has_seed_columns and (adapter.lora or not adapter.base_weights):
        _extract_seed_columns(adapter)
    return adapter


def _parse_config(header: dict[str, str], path: Path) -> AdapterConfig:
    try:
        return AdapterConfig.model_validate_json(header.get(_HEADER_KEY, "{}"))
    except ValidationError as error:
        if any(detail["loc"] == ("format_version",) for detail in error.errors()):
            raise StyleFlowError(
                f"{path} has a format_version later than {FORMAT_VERSION}. Update StyleFlow."
            ) from None
        raise StyleFlowError(
            f"{path} has an invalid header ({format_validation_error(error)}). Export it again."
        ) from None


def _parse_peft_config(header: dict[str, str], path: Path) -> dict:
    try:
        config = dict(json.loads(header.get("lora_adapter_metadata", "{}")))
    except (ValueError, TypeError):
        raise StyleFlowError(f"{path} has invalid LoRA metadata. Export it again.") from None
    return {key.removeprefix("transformer."): value for key, value in config.items()}


def _scale_lora(layer: str, parts: dict[str, Tensor], peft_config: dict, path: Path) -> LoraWeights:
    down, up = parts.get("lora_A.weight"), parts.get("lora_B.weight")
    if down is None or up is None or down.ndim != 2 or up.shape[1:] != down.shape[:1]:
        raise StyleFlowError(f"{path} has an incomplete LoRA for {layer}. Export it again.")
    rank = len(down)
    alpha = peft_config.get("lora_alpha", rank)
    for pattern, value in (peft_config.get("alpha_pattern") or {}).items():
        if f".{layer}".endswith(f".{pattern}"):
            alpha = value
    alpha = float(parts.get("alpha", alpha))
    return down, up * (alpha / (math.sqrt(rank) if peft_config.get("use_rslora") else rank))


def _extract_seed_columns(adapter: Adapter) -> None:
    """Split the input layer's LoRA over [noise, seed] into a noise LoRA and seed columns."""
    channels = get_spec(adapter.config).packed_channels
    if INPUT_LAYER not in adapter.lora or adapter.lora[INPUT_LAYER][0].shape[1] != 2 * channels:
        raise StyleFlowError(
            f"{adapter.name} is not a StyleFlow adapter: it has no input columns for a seed. "
            "Load an ordinary LoRA with a LoRA loader, and pass a StyleFlow adapter here."
        )
    down, up = adapter.lora.pop(INPUT_LAYER)
    adapter.seed_columns = up @ down[:, channels:]
    noise_rows = down[:, :channels].any(dim=1)
    if noise_rows.any():
        adapter.lora[INPUT_LAYER] = down[noise_rows, :channels], up[:, noise_rows]

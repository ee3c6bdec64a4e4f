"""A miniature FLUX.1-dev with random weights, and adapters for it."""

import gguf
import safetensors.torch
import torch
import transformers
from diffusers import (
    AutoencoderKL,
    FlowMatchEulerDiscreteScheduler,
    FluxControlPipeline,
    FluxTransformer2DModel,
)

from benchmarks.random_flux import save_flux
from styleflow.adapter import serialization
from styleflow.adapter.lora import get_layer_shapes
from styleflow.adapter.weights import Adapter
from styleflow.config.adapter import AdapterConfig, Folding
from styleflow.config.spec import FLUX1_SPEC

TRANSFORMER = {
    "num_layers": 1,
    "num_single_layers": 1,
    "num_attention_heads": 1,
    "joint_attention_dim": 32,
    "pooled_projection_dim": 32,
    "guidance_embeds": True,
}
ADAPTER_CONFIG = AdapterConfig(sizes=((64, 96),), folding=Folding(), steps=4)


def build_flux(directory):
    torch.manual_seed(0)
    return save_flux(FluxTransformer2DModel(**TRANSFORMER), directory)


def load_diffusers_pipeline(directory):
    scheduler = FlowMatchEulerDiscreteScheduler(
        use_dynamic_shifting=True, base_shift=0.5, max_shift=1.15
    )
    return FluxControlPipeline(
        scheduler,
        AutoencoderKL.from_pretrained(directory / "vae"),
        transformers.CLIPTextModel.from_pretrained(directory / "text_encoder"),
        transformers.CLIPTokenizer.from_pretrained(directory / "tokenizer", model_max_length=77),
        transformers.T5EncoderModel.from_pretrained(directory / "text_encoder_2"),
        transformers.AutoTokenizer.from_pretrained("google/flan-t5-small"),
        FluxTransformer2DModel.from_pretrained(directory / "transformer"),
    )


def create_random_lora(seed=1, rank=4, input_width=64):
    generator = torch.Generator().manual_seed(seed)
    with torch.device("meta"):
        shapes = get_layer_shapes(FluxTransformer2DModel(**TRANSFORMER))
    shapes = {name: shapes[name] for name in shapes if name.endswith(FLUX1_SPEC.lora_targets)}
    shapes["x_embedder"] = (128, input_width)
    lora = {}
    for name, (out_features, in_features) in shapes.items():
        down = 0.15 * torch.randn(rank, in_features, generator=generator)
        up = 0.15 * torch.randn(out_features, rank, generator=generator)
        lora[name] = down, up
    return lora


def save_adapter(path, config=ADAPTER_CONFIG):
    seed_columns = 0.5 * torch.randn(128, 64, generator=torch.Generator().manual_seed(2))
    serialization.save_adapter(Adapter(config, create_random_lora(), seed_columns), path)
    return path


def save_lora(path, lora, extra=None, header=None):
    """Save a plain diffusers LoRA. With an input width of 128, it is in the authors' format."""
    tensors = {
        f"transformer.{name}.lora_{side}.weight": matrix
        for name, pair in lora.items()
        for side, matrix in zip("AB", pair, strict=True)
    }
    safetensors.torch.save_file(tensors | (extra or {}), path, header)
    return path


def save_gguf(source, path, matrix_type="Q8_0", vector_type="F32"):
    writer = gguf.GGUFWriter(path, "flux")
    for key, tensor in safetensors.torch.load_file(source).items():
        dtype = gguf.GGMLQuantizationType[matrix_type if tensor.ndim == 2 else vector_type]
        writer.add_tensor(key, gguf.quantize(tensor.numpy(), dtype), raw_dtype=dtype)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

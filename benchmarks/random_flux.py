"""FLUX.1-dev with random weights: the compute cost is real, the images are noise."""

import copy
import json
import shutil
import string
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from diffusers import AutoencoderKL, FluxTransformer2DModel
from transformers import CLIPTextConfig, CLIPTextModel, T5Config, T5EncoderModel

from styleflow.adapter.lora import get_layer_shapes
from styleflow.adapter.weights import INPUT_LAYER, Adapter
from styleflow.config.adapter import AdapterConfig, Folding
from styleflow.config.spec import FLUX1_SPEC
from styleflow.models.hub import fetch_files
from styleflow.runtime.devices import select_device

from .comfyui import find_comfyui

NUM_STEPS, BLOCK_COUNT, LORA_RANK = 20, 57, 16
LORA_TARGETS = (INPUT_LAYER, *FLUX1_SPEC.lora_targets)
TEXT_LENGTH = AdapterConfig().text_length


@dataclass(frozen=True)
class BenchmarkScale:
    """The part of a model that is timed: all of it on CUDA, and a few blocks and steps on a CPU."""

    device: torch.device
    dtype: torch.dtype
    block_count: int
    num_steps: int
    full_block_count: int

    @classmethod
    def detect(
        cls,
        block_count: int = BLOCK_COUNT,
        cpu_block_count: int = 3,
        num_steps: int = NUM_STEPS,
        cpu_steps: int = 1,
    ) -> Self:
        if (device := select_device()).type == "cuda":
            return cls(device, torch.bfloat16, block_count, num_steps, block_count)
        return cls(torch.device("cpu"), torch.float32, cpu_block_count, cpu_steps, block_count)

    def get_time_factor(self, batch_size: int) -> float:
        """Extrapolates a batch's time to one image with all blocks."""
        return self.full_block_count / self.block_count / batch_size

    def materialize_model[Model: torch.nn.Module](self, factory: Callable[[], Model]) -> Model:
        """Allocate directly on `device` in `dtype`, skipping the slow default initialization."""
        with torch.device("meta"):
            model = factory()
        model.to(self.dtype).to_empty(device=self.device).requires_grad_(False)
        for weight in model.parameters():
            weight.uniform_(-0.02, 0.02)
        return model

    def build_transformer(self, seed_count: int = 0) -> FluxTransformer2DModel:
        """FLUX.1 has one double-stream block for every two single-stream blocks."""
        config = {"num_layers": self.block_count // 3, "guidance_embeds": True}
        config["num_single_layers"] = self.block_count - config["num_layers"]
        config["in_channels"] = (1 + seed_count) * FLUX1_SPEC.packed_channels
        config["out_channels"] = FLUX1_SPEC.packed_channels
        return self.materialize_model(lambda: FluxTransformer2DModel(**config))


def clone_with_shared_weights[Model: torch.nn.Module](model: Model) -> Model:
    return copy.deepcopy(model, memo={id(weight): weight for weight in model.parameters()})


def build_vae(block_channels: tuple[int, ...], **config: object) -> AutoencoderKL:
    return AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=block_channels,
        latent_channels=FLUX1_SPEC.latent_channels,
        scaling_factor=0.3611,
        shift_factor=0.1159,
        **config,
    )


def save_flux(transformer: FluxTransformer2DModel, directory: Path) -> Path:
    """Save a diffusers model directory, with a minimal VAE and text encoders of matching width."""
    transformer.save_pretrained(directory / "transformer", max_shard_size="100GB")
    build_vae((32,) * 4, layers_per_block=1).save_pretrained(directory / "vae")
    width = transformer.config.pooled_projection_dim
    clip_sizes = {"hidden_size": width, "projection_dim": width, "intermediate_size": 32}
    clip_config = CLIPTextConfig(num_hidden_layers=2, num_attention_heads=2, **clip_sizes)
    CLIPTextModel(clip_config).save_pretrained(directory / "text_encoder")
    t5_sizes = {"d_model": transformer.config.joint_attention_dim, "d_kv": 16, "d_ff": 32}
    t5_config = T5Config(num_layers=1, num_heads=2, feed_forward_proj="gated-gelu", **t5_sizes)
    T5EncoderModel(t5_config).save_pretrained(directory / "text_encoder_2")
    (directory / "tokenizer_2").mkdir()
    t5_tokenizer = fetch_files("google/flan-t5-small", "tokenizer.json") / "tokenizer.json"
    shutil.copy(t5_tokenizer, directory / "tokenizer_2")
    _save_clip_tokenizer(directory / "tokenizer")
    return directory


def build_random_adapter(transformer: FluxTransformer2DModel) -> Adapter:
    shapes = get_layer_shapes(transformer)
    lora = {
        name: (torch.randn(LORA_RANK, fan_in) / 100, torch.randn(fan_out, LORA_RANK) / 100)
        for name, (fan_out, fan_in) in shapes.items()
        if name.endswith(LORA_TARGETS)
    }
    return Adapter(AdapterConfig(folding=Folding()), lora, torch.randn(shapes[INPUT_LAYER]) / 100)


def add_peft_lora(transformer: FluxTransformer2DModel) -> None:
    from peft import LoraConfig  # slow to import, and `save_flux` does not need it

    config = LoraConfig(r=LORA_RANK, lora_alpha=LORA_RANK, target_modules=list(LORA_TARGETS))
    transformer.add_adapter(config)


def _save_clip_tokenizer(directory: Path) -> None:
    """Copy ComfyUI's if it is installed, so that the nodes and the pipeline get equal token ids."""
    if comfyui_directory := find_comfyui():
        shutil.copytree(comfyui_directory / "comfy" / "sd1_tokenizer", directory)
        return
    directory.mkdir()
    tokens = [char + suffix for char in string.ascii_lowercase + ",.-()" for suffix in ("", "</w>")]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    vocabulary |= {"<|startoftext|>": 49406, "<|endoftext|>": 49407}
    (directory / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
    (directory / "merges.txt").write_text("#version: 0.2\n", encoding="utf-8")

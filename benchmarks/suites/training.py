"""Training FLUX on one sample: the default recipe against the paper's training loop."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import torch
from diffusers import FluxTransformer2DModel
from transformers import CLIPTextConfig, CLIPTextModel, T5Config, T5EncoderModel

from styleflow.models.flux1.packing import get_image_ids

from ..config import SpeedConfig
from ..inputs import write_random_table
from ..random_flux import TEXT_LENGTH, BenchmarkScale, add_peft_lora, build_vae, save_flux
from ..subprocesses import run_trainer
from ..timing import Timing, read_clock, time_call, time_interleaved

_T5_XXL = {"d_model": 4096, "d_ff": 10240, "num_heads": 64, "feed_forward_proj": "gated-gelu"}
_T5_LAYER_COUNT = 24
_CLIP_L = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
_VAE_CHANNELS = (128, 256, 512, 512)


class _RandomEncoders:
    """Full-size encoders. On a CPU, T5 has one layer and its time is extrapolated."""

    def __init__(self, scale: BenchmarkScale) -> None:
        self.scale = scale
        layer_count = 1 if scale.device.type == "cpu" else _T5_LAYER_COUNT
        t5_config = T5Config(num_layers=layer_count, **_T5_XXL)
        self.t5 = scale.materialize_model(partial(T5EncoderModel, t5_config)).eval()
        self.clip = CLIPTextModel(CLIPTextConfig(**_CLIP_L)).to(scale.device, scale.dtype).eval()
        self.vae = scale.materialize_model(partial(build_vae, _VAE_CHANNELS, layers_per_block=2))

    @torch.no_grad()
    def time_text_encoding(self) -> float:
        token_ids = torch.randint(1000, (1, TEXT_LENGTH), device=self.scale.device)
        t5_seconds = time_call(partial(self.t5, token_ids))
        clip_ids = token_ids[:, : self.clip.config.max_position_embeddings]
        clip_seconds = time_call(partial(self.clip, clip_ids))
        return t5_seconds * _T5_LAYER_COUNT / self.t5.config.num_layers + clip_seconds


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    scale, batch_size = BenchmarkScale.detect(), max(config.batches)
    flux_directory = save_flux(scale.build_transformer(), temp_directory / "flux")
    table = write_random_table(temp_directory / "pairs.csv")
    reference, encoders = scale.build_transformer(seed_count=1).train(), _RandomEncoders(scale)
    add_peft_lora(reference)
    options = {"model": flux_directory, "aspects": 1, "batch-size": batch_size, "steps": 2}
    options |= {"checkpointing": "never", "precision": "fp32"}
    if scale.device.type == "cuda":
        options |= {"checkpointing": "always", "precision": "bf16"}
        reference.enable_gradient_checkpointing()
    factor = scale.get_time_factor(batch_size)
    for side in config.sides:
        functions = {
            "reference": partial(_time_reference, reference, encoders, side),
            "default recipe": partial(_time_trainer, table, options | {"resolution": side}, factor),
        }
        case = f"training {side}x{side}"
        yield from time_interleaved(case, functions, config.rounds, warmup=["reference"])


def _time_trainer(table: Path, options: Mapping[str, object], time_factor: float) -> float:
    """Time the last step of a new process. Its first step is the warmup."""
    return run_trainer(table, options)[-1]["seconds"] * time_factor


def _time_reference(model: FluxTransformer2DModel, encoders: _RandomEncoders, side: int) -> float:
    """Time encoding, forward and backward for one sample. The optimizer step is excluded."""
    scale, text_seconds = encoders.scale, encoders.time_text_encoding()
    sample_uniform = partial(torch.rand, device=scale.device, dtype=scale.dtype)
    start = read_clock()
    for _ in ("seed", "target"):
        latents = encoders.vae.encode(sample_uniform(1, 3, side, side)).latent_dist.sample()
    vae_end = read_clock()
    image_ids = get_image_ids(latents).to(scale.device)
    velocity = model(
        hidden_states=sample_uniform(1, len(image_ids), model.config.in_channels),
        encoder_hidden_states=sample_uniform(1, TEXT_LENGTH, model.config.joint_attention_dim),
        pooled_projections=sample_uniform(1, model.config.pooled_projection_dim),
        timestep=sample_uniform(1),
        guidance=sample_uniform(1),
        img_ids=image_ids,
        txt_ids=image_ids.new_zeros(TEXT_LENGTH, 3),
    ).sample
    (velocity - torch.randn_like(velocity)).float().square().mean().backward()
    model_seconds = (read_clock() - vae_end) * scale.get_time_factor(batch_size=1)
    return text_seconds + (vae_end - start) + model_seconds

"""Sampling one klein 4B image with one reference: StyleFlow against Flux2KleinPipeline."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from diffusers import (
    AutoencoderKLFlux2,
    FlowMatchEulerDiscreteScheduler,
    Flux2KleinPipeline,
    Flux2Transformer2DModel,
)
from PIL import Image

from styleflow.config.klein import DEFAULT_CONFIG, apply_variant_defaults
from styleflow.config.options import SamplingParams
from styleflow.models.flux2.family import KleinFamily
from styleflow.models.text_embeddings import TextEmbeddings
from styleflow.sampling.sampler import Sampler, SamplerInputs

from ..config import SpeedConfig
from ..random_flux import BenchmarkScale, clone_with_shared_weights
from ..timing import Functions, Timing, time_interleaved

_BLOCK_COUNT = 25  # one double-stream block for every four single-stream blocks
_TRANSFORMER_CONFIG = {
    "num_attention_heads": 24,
    "joint_attention_dim": 7680,
    "guidance_embeds": False,
}
_ADAPTER_CONFIG = apply_variant_defaults(DEFAULT_CONFIG, is_distilled=True)


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    scale = BenchmarkScale.detect(_BLOCK_COUNT, 5, _ADAPTER_CONFIG.steps)
    block_count, step_count = scale.block_count, scale.num_steps
    layer_counts = {"num_layers": block_count // 5, "num_single_layers": 4 * block_count // 5}
    base = scale.materialize_model(
        partial(Flux2Transformer2DModel, **_TRANSFORMER_CONFIG, **layer_counts)
    )
    family = KleinFamily("random", dict(base.config), "", is_distilled=True)
    sampler = Sampler(family, clone_with_shared_weights(base), scale.device, scale.dtype)
    sampler.optimize(config.compile)
    if config.compile:
        base.compile_repeated_blocks(dynamic=False)
    pipeline = _build_pipeline(base)
    for batch_size, side in itertools.product(config.batches, config.sides):
        size, reference_size = (side, side), _ADAPTER_CONFIG.get_seed_size((side, side))
        noise, seeds = (
            torch.randn(batch_size, *family.spec.get_latent_shape(s))
            for s in (size, reference_size)
        )
        tokens = torch.randn(batch_size, _ADAPTER_CONFIG.text_length, family.text_width)
        text = TextEmbeddings(tokens, torch.zeros(tokens.shape[:2]), torch.zeros(batch_size, 0))
        params = SamplingParams(step_count, size, guidance=1, cfg=1)
        functions: Functions = {
            "optimized baseline": partial(
                pipeline,
                image=Image.new("RGB", reference_size),
                prompt_embeds=tokens.to(scale.device, scale.dtype),
                width=side,
                height=side,
                num_inference_steps=step_count,
                guidance_scale=1,
                output_type="latent",
            ),
            "StyleFlow": partial(sampler.sample, SamplerInputs(noise, [seeds], text), params),
        }
        case = f"klein {side}x{side}, reference {reference_size[0]}, batch {batch_size}"
        factor = scale.get_time_factor(batch_size) * _ADAPTER_CONFIG.steps / step_count
        yield from time_interleaved(case, functions, config.rounds, time_factor=factor)


def _build_pipeline(transformer: Flux2Transformer2DModel) -> Flux2KleinPipeline:
    """No text encoder or tokenizer, and a minimal VAE, so that only the transformer is timed."""
    vae = AutoencoderKLFlux2(
        block_out_channels=(2,) * 4, norm_num_groups=1, mid_block_add_attention=False
    ).to(transformer.device, transformer.dtype)
    scheduler = FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True)
    pipeline = Flux2KleinPipeline(scheduler, vae, None, None, transformer, is_distilled=True)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline

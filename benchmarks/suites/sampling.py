"""Sampling one FLUX image: StyleFlow's presets against diffusers' FluxControlPipeline."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from diffusers import FlowMatchEulerDiscreteScheduler, FluxControlPipeline, FluxTransformer2DModel

from styleflow.adapter.weights import Adapter
from styleflow.config.adapter import AdapterConfig, Folding
from styleflow.config.options import SamplingParams, count_model_calls
from styleflow.config.spec import FLUX1_SPEC
from styleflow.models.flux1.family import Flux1Family
from styleflow.models.flux1.folding import fold_padding
from styleflow.models.flux1.packing import pack_latents
from styleflow.models.text_embeddings import stack_embeddings
from styleflow.sampling.sampler import Sampler, SamplerInputs

from ..config import SpeedConfig
from ..random_flux import (
    NUM_STEPS,
    TEXT_LENGTH,
    BenchmarkScale,
    add_peft_lora,
    build_vae,
    clone_with_shared_weights,
)
from ..timing import Functions, Timing, time_call, time_interleaved

_PROMPT_LENGTH = 25  # T5 tokens before the padding
_DISTILLED_STEPS = 2


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    scale = BenchmarkScale.detect(cpu_steps=config.cpu_steps)
    base = scale.build_transformer(seed_count=1)
    suffixes = ["", ", compiled"] if config.compile else [""]
    samplers = {suffix: _build_sampler(base, scale, bool(suffix)) for suffix in suffixes}
    pipelines = _build_baselines(base, config)
    tokens = torch.randn(TEXT_LENGTH, base.config.joint_attention_dim)
    pooled = torch.randn(base.config.pooled_projection_dim)
    text = fold_padding(tokens, _PROMPT_LENGTH, pooled, Folding())
    for batch_size, side in itertools.product(config.batches, config.sides):
        noise, seeds = torch.randn(2, batch_size, *FLUX1_SPEC.get_latent_shape((side, side)))
        tensors = {
            "prompt_embeds": tokens.expand(batch_size, -1, -1),
            "pooled_prompt_embeds": pooled.expand(batch_size, -1),
            "latents": pack_latents(noise),
            "control_image": torch.rand(batch_size, 3, side, side),
        }
        tensors = {name: tensor.to(scale.device, scale.dtype) for name, tensor in tensors.items()}
        options = {"width": side, "height": side, "num_inference_steps": scale.num_steps}
        functions: Functions = {}
        for name, pipeline in pipelines.items():
            call = partial(pipeline, output_type="latent", **tensors, **options)
            functions[name] = partial(_time_scaled_call, call, NUM_STEPS / scale.num_steps)
        inputs = SamplerInputs(noise, [seeds], stack_embeddings([text] * batch_size))
        for name, params, factor in _list_schedules(config, scale, side):
            for suffix, sampler in samplers.items():
                call = partial(sampler.sample, inputs, params)
                functions[name + suffix] = partial(_time_scaled_call, call, factor)
        case = f"sampling {side}x{side}, batch {batch_size}"
        yield from time_interleaved(
            case, functions, config.rounds, time_factor=scale.get_time_factor(batch_size)
        )


def _time_scaled_call(function: Callable[[], object], factor: float) -> float:
    return factor * time_call(function)


def _list_schedules(
    config: SpeedConfig, scale: BenchmarkScale, side: int
) -> Iterator[tuple[str, SamplingParams, float]]:
    """Yield each of StyleFlow's implementations, its parameters, and a factor for untimed steps."""
    create_params = partial(SamplingParams, size=(side, side), guidance=3.5, cfg=1)
    for name in config.implementations:
        if name == "exact":
            yield name, create_params(scale.num_steps), NUM_STEPS / scale.num_steps
        elif name == "distilled":
            yield name, create_params(_DISTILLED_STEPS), 1
        elif name != "reference":
            call_count = count_model_calls(name, NUM_STEPS)
            yield name, create_params(NUM_STEPS, num_model_calls=call_count), 1


def _build_baselines(
    base: FluxTransformer2DModel, config: SpeedConfig
) -> dict[str, FluxControlPipeline]:
    """A merged LoRA costs the same as none, so only the reference has one."""
    models = {}
    if "reference" in config.implementations:
        models["reference"] = clone_with_shared_weights(base)
        add_peft_lora(models["reference"])
    optimized = models["optimized baseline"] = clone_with_shared_weights(base)
    if config.compile:
        optimized.compile_repeated_blocks(dynamic=False)
    return {name: _build_pipeline(model) for name, model in models.items()}


def _build_sampler(base: FluxTransformer2DModel, scale: BenchmarkScale, compile: bool) -> Sampler:
    model, family = clone_with_shared_weights(base), Flux1Family("random", dict(base.config))
    noise_columns, seed_columns = model.x_embedder.weight.chunk(2, dim=1)
    model.x_embedder.weight = torch.nn.Parameter(noise_columns.contiguous())
    adapter = Adapter(AdapterConfig(), seed_columns=seed_columns.float())
    family.apply_adapter(model, adapter, strength=1, dtype=scale.dtype)
    sampler = Sampler(family, model, scale.device, scale.dtype, family.cache_modulation(model))
    sampler.optimize(compile)
    return sampler


def _build_pipeline(transformer: FluxTransformer2DModel) -> FluxControlPipeline:
    """No text encoders or tokenizers, and a minimal VAE, so that only the transformer is timed."""
    vae = build_vae((2,) * 4, norm_num_groups=1, mid_block_add_attention=False)
    vae.to(transformer.device, transformer.dtype)
    scheduler = FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True)
    pipeline = FluxControlPipeline(scheduler, vae, None, None, None, None, transformer)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline

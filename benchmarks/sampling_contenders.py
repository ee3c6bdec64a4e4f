"""The implementations that sample one FLUX image: StyleFlow's presets and diffusers' pipeline."""

from collections.abc import Callable, Iterator
from functools import partial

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

from .config import SpeedConfig
from .random_flux import (
    DISTILLED_CALLS,
    NUM_STEPS,
    TEXT_LENGTH,
    BenchmarkScale,
    add_peft_lora,
    build_vae,
    clone_with_shared_weights,
)
from .timing import time_call

_PROMPT_LENGTH = 25  # T5 tokens before the padding


class SamplingContenders:
    def __init__(self, config: SpeedConfig) -> None:
        self._config, self.scale = config, BenchmarkScale.detect(cpu_steps=config.cpu_steps)
        is_cuda = self.scale.device.type == "cuda"
        base = self.scale.build_transformer(seed_count=1)
        suffixes = ["", ", compiled"] if config.compile else [""]
        self._samplers = {s: _build_sampler(base, self.scale, bool(s)) for s in suffixes}
        peers = _build_peers(base, config)
        self.pipelines = {name: _build_pipeline(model) for name, model in peers.items()}
        self.peer_names = [name for name in peers if name != "reference"]
        # On a CPU a call takes minutes, so each compiled model is warmed up only once.
        compiled_names = [f"{n}, compiled" for n in config.contenders if n != "reference"]
        own_names = compiled_names[:1] if config.compile else []
        self.warmup_names = None if is_cuda else [*self.peer_names, *own_names]
        self._tokens = torch.randn(TEXT_LENGTH, base.config.joint_attention_dim)
        self._pooled = torch.randn(base.config.pooled_projection_dim)

    def create_functions(self, batch_size: int, side: int) -> dict[str, Callable[[], float]]:
        """Each returns the seconds for all steps of a batch, on the blocks of `scale`."""
        scale = self.scale
        noise, seeds = torch.randn(2, batch_size, *FLUX1_SPEC.get_latent_shape((side, side)))
        tensors = {
            "prompt_embeds": self._tokens.expand(batch_size, -1, -1),
            "pooled_prompt_embeds": self._pooled.expand(batch_size, -1),
            "latents": pack_latents(noise),
            "control_image": torch.rand(batch_size, 3, side, side),
        }
        tensors = {name: tensor.to(scale.device, scale.dtype) for name, tensor in tensors.items()}
        options = {"width": side, "height": side, "num_inference_steps": scale.num_steps}
        functions: dict[str, Callable[[], float]] = {}
        for name, pipeline in self.pipelines.items():
            call = partial(pipeline, output_type="latent", **tensors, **options)
            functions[name] = partial(_time_scaled_call, call, NUM_STEPS / scale.num_steps)
        text = fold_padding(self._tokens, _PROMPT_LENGTH, self._pooled, Folding())
        inputs = SamplerInputs(noise, [seeds], stack_embeddings([text] * batch_size))
        for name, params, factor in _list_schedules(self._config, scale, side):
            for suffix, sampler in self._samplers.items():
                call = partial(sampler.sample, inputs, params)
                functions[name + suffix] = partial(_time_scaled_call, call, factor)
        return functions


def _time_scaled_call(function: Callable[[], object], factor: float) -> float:
    return factor * time_call(function)


def _list_schedules(
    config: SpeedConfig, scale: BenchmarkScale, side: int
) -> Iterator[tuple[str, SamplingParams, float]]:
    """Yield each of StyleFlow's contenders, its parameters, and the factor for untimed steps."""
    create_params = partial(SamplingParams, size=(side, side), guidance=3.5, cfg=1)
    for name in config.contenders:
        if name == "exact":
            yield name, create_params(scale.num_steps), NUM_STEPS / scale.num_steps
        elif name == "distilled":
            yield name, create_params(DISTILLED_CALLS), 1
        elif name != "reference":
            yield (
                name,
                create_params(NUM_STEPS, num_model_calls=count_model_calls(name, NUM_STEPS)),
                1,
            )


def _build_peers(base: FluxTransformer2DModel, config: SpeedConfig) -> dict[str, torch.nn.Module]:
    """A merged LoRA costs the same as none, so only the reference has one."""
    peers: dict[str, torch.nn.Module] = {}
    if "reference" in config.contenders:
        add_peft_lora(peers.setdefault("reference", clone_with_shared_weights(base)))
    tuned = peers["tuned peer, equal calls"] = clone_with_shared_weights(base)
    if config.compile and base.device.type == "cuda":
        graphed = peers["tuned peer, CUDA graphs"] = clone_with_shared_weights(tuned)
        graphed.compile(mode="max-autotune", fullgraph=True, dynamic=False)
    if config.compile:
        tuned.compile_repeated_blocks(dynamic=False)
    return peers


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

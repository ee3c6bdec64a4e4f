"""Sample latents from a family's transformer, with classifier-free and seed guidance."""

import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..config.options import SamplingParams
from ..models.base import Conditioning, ModelFamily, ModulationCache, Transformer
from ..models.text_embeddings import TextEmbeddings, stack_embeddings
from ..runtime.cuda_graph import CudaGraphRunner, supports_cuda_graph
from . import flow
from .inpainting import InpaintingVelocity

_MAX_CUDA_GRAPH_TOKENS = 2048  # a larger batch saturates the GPU without a graph


@dataclass
class SamplerInputs:
    """One batch. Latents are normalized, with shape [B, C, H, W]."""

    noise: Tensor
    seeds: Sequence[Tensor]  # empty for a base that reads no seed
    text: TextEmbeddings
    negative: TextEmbeddings | None = None
    start_latents: Tensor | None = None
    redraw_mask: Tensor | None = None  # 1 where `start_latents` may change
    wrap_velocity: flow.VelocityWrapper | None = None


@dataclass
class Sampler:
    family: ModelFamily
    transformer: Transformer
    device: torch.device
    dtype: torch.dtype
    modulation: ModulationCache | None = None
    graph_runner: CudaGraphRunner | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def optimize(self, compile: bool) -> None:
        """Enable the device's faster kernels. The weights must not change afterwards."""
        use_graph = supports_cuda_graph(self.transformer, self.device)
        if compile:
            self.transformer.compile_repeated_blocks(dynamic=False)
        if use_graph:
            self.graph_runner = CudaGraphRunner(self._get_forward_fn(), self.device)

    @torch.no_grad()
    def sample(
        self,
        inputs: SamplerInputs,
        params: SamplingParams,
        on_step: flow.StepCallback | None = None,
    ) -> Tensor:
        sigmas = flow.get_schedule(self.family.spec, params)
        model_steps = flow.select_model_steps(sigmas, params.num_model_calls)
        velocity_fn = self.create_velocity_fn(inputs, params, sigmas[model_steps])
        if inputs.wrap_velocity:
            velocity_fn = inputs.wrap_velocity(velocity_fn)
        latents = noise = inputs.noise.to(self.device)
        if inputs.start_latents is not None:
            start = inputs.start_latents.to(noise)
            latents = flow.add_noise(start, noise, sigmas[0])
            if inputs.redraw_mask is not None:
                mask = inputs.redraw_mask.to(noise)
                velocity_fn = InpaintingVelocity(velocity_fn, start, mask, sigmas)
        latents = flow.sample_euler(velocity_fn, latents, sigmas, on_step, params.num_model_calls)
        return latents.cpu()

    def create_velocity_fn(
        self, inputs: SamplerInputs, params: SamplingParams, sigmas: Tensor
    ) -> flow.VelocityFn:
        """Return the guided velocity function. Call it once for each of `sigmas`, in order."""
        # The guidance branches, name -> (text, seeds), run as one batch.
        branches = {"positive": (inputs.text, inputs.seeds)}
        if params.cfg != 1:
            assert inputs.negative
            branches["negative"] = inputs.negative, inputs.seeds
        if params.seed_guidance != 1:
            branches["unseeded"] = inputs.text, [torch.zeros_like(seed) for seed in inputs.seeds]
        texts, seed_lists = zip(*branches.values(), strict=True)
        seeds = [torch.cat(group).to(self.device) for group in zip(*seed_lists, strict=True)]
        conditioning = Conditioning(stack_embeddings(texts).to(self.device), seeds, params.guidance)
        modulation_outputs = iter(
            self.modulation.precompute(sigmas, conditioning, self.dtype) if self.modulation else ()
        )
        forward_fn = self._get_forward_fn()
        row_count = len(branches) * len(inputs.noise)
        token_count = row_count * self.family.spec.count_image_tokens(params.size)
        if self.graph_runner and token_count <= _MAX_CUDA_GRAPH_TOKENS:
            forward_fn = self.graph_runner

        def velocity_fn(latents: Tensor, sigma: Tensor) -> Tensor:
            batch = latents.repeat(len(branches), 1, 1, 1).to(self.dtype)
            # The cached modulation outputs are shared between threads.
            with self._lock:
                transformer = functools.partial(forward_fn, next(modulation_outputs, None))
                output = self.family.predict_velocity(transformer, batch, sigma, conditioning)
            velocities = dict(zip(branches, output.chunk(len(branches)), strict=True))
            positive = velocities["positive"]
            guided = torch.lerp(velocities.get("negative", positive), positive, params.cfg)
            unseeded = velocities.get("unseeded", positive)
            return guided + flow.compute_seed_guidance(positive, unseeded, params.seed_guidance)

        return velocity_fn

    def _get_forward_fn(self) -> Callable:
        # A bound method would form a reference cycle via `graph_runner`, and retain the weights.
        return functools.partial(_call_transformer, self.transformer, self.modulation)


def _call_transformer(
    transformer: Transformer,
    modulation: ModulationCache | None,
    modulation_outputs: Sequence[Tensor] | None,
    **kwargs: object,
) -> tuple[Tensor, ...]:
    if modulation and modulation_outputs:
        modulation.set_cached_outputs(modulation_outputs)
    return transformer(**kwargs)

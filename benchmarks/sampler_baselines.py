"""The diffusers schedulers and step caches that reduce the number of model calls."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import diffusers
import torch
from diffusers.hooks.mag_cache import FLUX_MAG_RATIOS

from styleflow.config.options import SamplingParams
from styleflow.sampling.flow import get_sigmas
from styleflow.sampling.sampler import Sampler, SamplerInputs

from .random_flux import BLOCK_COUNT, NUM_STEPS

BEST_BASELINE_PATH = Path(__file__).with_name("best_baseline.json")
_EULER = "FlowMatchEulerDiscreteScheduler"


@dataclass(frozen=True)
class SamplerBaseline:
    scheduler: str = _EULER  # a diffusers class name, as is `cache`
    num_steps: int = NUM_STEPS
    cache: str | None = None
    cache_options: dict[str, float] = field(default_factory=dict)

    @torch.no_grad()
    def sample_latents(
        self, sampler: Sampler, inputs: SamplerInputs, params: SamplingParams
    ) -> tuple[torch.Tensor, float]:
        """Return the latents and the model calls. Running only the first block counts as 1/57."""
        scheduler = self._create_scheduler(
            sampler.family.spec.get_shift(params.size, params.num_steps, params.shift)
        )
        sampler = replace(sampler, graph_runner=None)  # a CUDA graph would bypass the cache hooks
        velocity_fn = sampler.create_velocity_fn(inputs, params, scheduler.sigmas[:-1])
        model, latents = sampler.transformer, inputs.noise
        with contextlib.ExitStack() as stack:
            if self.cache:
                ratios = {"mag_ratios": FLUX_MAG_RATIOS} if self.cache == "MagCacheConfig" else {}
                model.enable_cache(getattr(diffusers, self.cache)(**self.cache_options, **ratios))
                stack.callback(model.disable_cache)
            calls: Counter[torch.nn.Module] = Counter()
            first_mlp = model.transformer_blocks[0].ff
            last_mlp = model.single_transformer_blocks[-1].proj_mlp
            for layer in (first_mlp, last_mlp):
                hook = layer.register_forward_hook(lambda module, *_: calls.update([module]))
                stack.callback(hook.remove)
            for timestep, sigma in zip(scheduler.timesteps, scheduler.sigmas[:-1], strict=True):
                with model.cache_context("inference"):
                    velocity = velocity_fn(latents.to(sampler.device), sigma).cpu()
                latents = scheduler.step(velocity, timestep, latents).prev_sample
        return latents, calls[last_mlp] + (calls[first_mlp] - calls[last_mlp]) / BLOCK_COUNT

    def _create_scheduler(self, shift: float) -> diffusers.SchedulerMixin:
        if self.scheduler == _EULER:  # FLUX's pipelines pass unshifted sigmas explicitly
            scheduler = diffusers.FlowMatchEulerDiscreteScheduler(shift=shift)
            scheduler.set_timesteps(sigmas=get_sigmas(self.num_steps, shift=1)[:-1].tolist())
        else:
            options = {"use_flow_sigmas": True, "prediction_type": "flow_prediction"}
            scheduler = getattr(diffusers, self.scheduler)(flow_shift=shift, **options)
            scheduler.set_timesteps(self.num_steps)
        return scheduler


def list_baseline_sweeps() -> Iterator[list[SamplerBaseline]]:
    """Each sweep varies one option, in order of increasing model calls."""
    for scheduler in (_EULER, "UniPCMultistepScheduler", "DPMSolverMultistepScheduler"):
        yield [SamplerBaseline(scheduler, num_steps) for num_steps in range(2, NUM_STEPS + 1)]
    thresholds = [round(1.6 * 0.8**power, 3) for power in range(16)]
    yield _sweep_cache("FirstBlockCacheConfig", {}, "threshold", thresholds)
    for uncached_steps in (1, 2, 4):
        fixed = {"threshold": 9, "retention_ratio": uncached_steps / NUM_STEPS}
        fixed["num_inference_steps"] = NUM_STEPS
        yield _sweep_cache("MagCacheConfig", fixed, "max_skip_steps", [9, 6, 4, 3, 2, 1])
        fixed = {"disable_cache_before_step": uncached_steps, "use_lite_mode": True}
        yield _sweep_cache("TaylorSeerCacheConfig", fixed, "cache_interval", [10, 7, 5, 4, 3, 2])


def _sweep_cache(
    cache: str, fixed: dict[str, float], option: str, values: list[float]
) -> list[SamplerBaseline]:
    return [SamplerBaseline(cache=cache, cache_options=fixed | {option: value}) for value in values]


def read_best_model_calls() -> float:
    """The fewest model calls of a baseline that met the `fast` preset's quality limits on Mini."""
    return float(json.loads(BEST_BASELINE_PATH.read_bytes())["model_calls"])

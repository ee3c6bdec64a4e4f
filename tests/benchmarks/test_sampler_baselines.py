"""The baselines must solve the same ODE as StyleFlow's sampler, and count their cost correctly."""

from dataclasses import replace

import pytest
import torch

from benchmarks.sampler_baselines import SamplerBaseline
from styleflow.config.options import SamplingOptions, resolve_options
from styleflow.generator import GenerationRequest
from styleflow.sampling.sampler import Sampler
from tests.support.paths import SEED_PATH


@pytest.fixture
def sampling_arguments(mini_pipeline):
    options = SamplingOptions(steps=4)
    params = resolve_options(options, mini_pipeline.config, has_negative=False)
    request = GenerationRequest(mini_pipeline.prepare(SEED_PATH), "jeans", noise_seed=0)
    return (
        mini_pipeline.generator.sampler,
        mini_pipeline.generator.encode_requests([request], options, params),
        params,
    )


def test_the_euler_baseline_matches_the_sampler(sampling_arguments):
    sampler, inputs, params = sampling_arguments
    latents, model_calls = SamplerBaseline(num_steps=4).sample_latents(sampler, inputs, params)
    assert model_calls == 4
    torch.testing.assert_close(latents, sampler.sample(inputs, params), atol=1e-3, rtol=0)


@pytest.mark.parametrize("scheduler", ["UniPCMultistepScheduler", "DPMSolverMultistepScheduler"])
def test_multistep_schedulers_are_configured_for_shifted_flow(
    scheduler, sampling_arguments, monkeypatch
):
    """A wrong shift or prediction type would make the baseline look worse than it is."""
    sampler, inputs, params = sampling_arguments
    target, visited_sigmas = torch.ones_like(inputs.noise), []

    def compute_exact_velocity(latents, sigma):
        visited_sigmas.append(float(sigma))
        return (latents - target) / sigma

    monkeypatch.setattr(Sampler, "create_velocity_fn", lambda *_: compute_exact_velocity)
    baseline = SamplerBaseline(scheduler, num_steps=4)
    latents, _ = baseline.sample_latents(sampler, inputs, replace(params, shift=3))
    assert visited_sigmas == pytest.approx([1, 0.9, 0.75, 0.5], abs=2e-3)
    torch.testing.assert_close(latents, target, atol=1e-3, rtol=0)


def test_a_cached_step_costs_one_of_57_blocks(sampling_arguments):
    options = {"cache": "FirstBlockCacheConfig", "cache_options": {"threshold": 1e9}}
    _, model_calls = SamplerBaseline(num_steps=4, **options).sample_latents(*sampling_arguments)
    assert model_calls == pytest.approx(1 + 3 / 57)

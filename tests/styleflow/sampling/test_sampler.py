import dataclasses

import pytest
import torch

from styleflow.config.options import SamplingOptions, resolve_options
from styleflow.generator import GenerationRequest
from styleflow.models.flux1 import modulation
from tests.support.paths import SEED_PATH


@pytest.mark.parametrize("preset", ["exact", "fast"])
def test_precomputed_modulation_does_not_change_the_latents(flux_pipeline, preset, monkeypatch):
    monkeypatch.setattr(modulation, "_MAX_BATCH_ROWS", 12)
    options = SamplingOptions(preset=preset, steps=7, cfg=2)
    params = resolve_options(options, flux_pipeline.config, has_negative=False)
    seed = flux_pipeline.prepare(SEED_PATH)
    requests = [GenerationRequest(seed, text, 0) for text in ("jeans", "a red skirt")]
    inputs = flux_pipeline.generator.encode_requests(requests, options, params)
    actual = flux_pipeline.generator.sampler.sample(inputs, params)
    expected = dataclasses.replace(flux_pipeline.generator.sampler, modulation=None).sample(
        inputs, params
    )
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)

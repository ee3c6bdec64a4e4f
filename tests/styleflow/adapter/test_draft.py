"""The packaged Mini's draft preset samples with its distilled adapter."""

import pytest

from styleflow.adapter.draft import find_draft_adapter
from styleflow.adapter.serialization import MINI_PATH, load_adapter
from styleflow.config.options import SamplingOptions
from styleflow.generator import GenerationRequest
from tests.support.paths import SEED_PATH


def test_only_the_packaged_mini_at_full_strength_has_a_draft_adapter():
    mini = load_adapter(MINI_PATH)
    draft = find_draft_adapter(mini.digest, 1)
    assert draft, "Mini has changed. Distill it again, and run scripts.package_draft."
    ignored_fields = {"steps", "shift", "cfg", "distilled", "format_version", "categories"}
    expected = mini.config.model_dump(exclude=ignored_fields)
    assert draft.config.model_dump(exclude=ignored_fields) == expected  # they share encodings
    assert find_draft_adapter(mini.digest, 0.5) is None
    assert find_draft_adapter("other", 1) is None


@pytest.mark.parametrize(
    "values",
    [
        {"preset": "fast"},
        {"steps": 6},
        {"cfg": 2},
        {"negative": "pink"},
        {"seed_guidance": 2},
        {"denoise": 0.5},
    ],
    ids=str,
)
def test_options_that_were_not_distilled_use_the_full_adapter(mini_pipeline, values):
    sampler, params = mini_pipeline.generator.select_sampler(
        SamplingOptions(**{"preset": "draft"} | values)
    )
    assert sampler is mini_pipeline.generator.sampler
    assert params.num_steps == mini_pipeline.config.steps


def test_a_start_image_uses_the_full_adapter(mini_pipeline):
    sampler, _ = mini_pipeline.generator.select_sampler(
        SamplingOptions(preset="draft"), has_start=True
    )
    assert sampler is mini_pipeline.generator.sampler


def test_draft_approximates_exact_in_two_passes(mini_pipeline):
    request, latents = GenerationRequest(mini_pipeline.prepare(SEED_PATH), "blue jeans", 0), []
    for values in ({}, {"preset": "draft", "steps": 6}, {"preset": "draft"}):
        sampler, params = mini_pipeline.generator.select_sampler(
            options := SamplingOptions(**values)
        )
        inputs = mini_pipeline.generator.encode_requests([request], options, params)
        latents.append(sampler.sample(inputs, params))
    exact, extrapolated, distilled = latents
    assert (params.num_steps, params.cfg) == (2, 1)
    assert distilled.dist(exact) < extrapolated.dist(exact)

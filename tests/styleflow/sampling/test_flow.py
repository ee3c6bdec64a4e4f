from unittest import mock

import pytest
import torch

from styleflow.config.options import count_model_calls
from styleflow.sampling import flow


def test_extrapolated_velocity_beats_holding_the_last_one():
    sigmas, start = flow.get_sigmas(20, 2.0), torch.zeros(1)
    model_sigmas = sigmas[flow.select_model_steps(sigmas, 4)]

    def get_linear_velocity(latents, sigma):
        return 3 * sigma

    def get_held_velocity(latents, sigma):
        return 3 * model_sigmas[model_sigmas >= sigma].min()

    exact = flow.sample_euler(get_linear_velocity, start, sigmas)
    extrapolated = flow.sample_euler(get_linear_velocity, start, sigmas, num_model_calls=4)
    held = flow.sample_euler(get_held_velocity, start, sigmas)
    assert 0 < (extrapolated - exact).abs() < 0.5 * (held - exact).abs()


@pytest.mark.parametrize("denoise", [1, 0.3])
@pytest.mark.parametrize("shift", [1, 1.88, 3.5, 50])
@pytest.mark.parametrize(
    ("num_steps", "fast", "draft"), [(1, 1, 1), (5, 4, 2), (20, 4, 2), (50, 10, 5)]
)
def test_preset_sets_the_number_of_model_calls(num_steps, fast, draft, shift, denoise):
    sigmas = flow.get_sigmas(num_steps, shift, denoise)
    data, noise = torch.randn(2, 3)
    start = flow.add_noise(data, noise, sigmas[0])
    for preset, expected in {"exact": num_steps, "fast": fast, "draft": draft}.items():
        velocity_fn = mock.Mock(return_value=noise - data)
        call_count = count_model_calls(preset, num_steps)
        actual = flow.sample_euler(velocity_fn, start, sigmas, num_model_calls=call_count)
        assert velocity_fn.call_count == expected
        torch.testing.assert_close(actual, data, atol=1e-5, rtol=0)

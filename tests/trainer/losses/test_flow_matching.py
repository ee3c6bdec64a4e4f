from dataclasses import replace

import pytest
import torch

from styleflow.models.flux1.packing import pack_latents, unpack_latents
from styleflow.sampling.flow import add_noise
from tests.trainer.helpers import predict_zero_velocity


@pytest.mark.parametrize(("root_loss", "expected"), [(False, 9 + 2 * 4), (True, 3 + 2 * 2)])
def test_loss_combines_mse_and_perceptual_distance(create_loop, root_loss, expected):
    loop = create_loop(root_loss=root_loss, backdrop_tokens=0.2)
    batch = loop.collator.collate(loop.sampler.sample_batch(0)[:2], step=0)
    batch = replace(batch, noise=batch.targets + 3)  # zero velocity then has an MSE of 9
    objective = replace(
        loop.objective, perceptual_weight=2, perceptual_loss=lambda *_: torch.full((2,), 4.0)
    )
    loss = objective.compute_loss(predict_zero_velocity, batch)
    assert loss.tolist() == pytest.approx([expected] * 2, abs=1e-3)
    validation_loss = loop.validation_objective.compute_loss(predict_zero_velocity, batch)
    assert validation_loss.tolist() == pytest.approx([9, 9])


def test_perceptual_term_compares_the_predicted_latents_with_the_targets(create_loop):
    loop = create_loop(grid_jitter=1.0, backdrop_tokens=0.2)
    batch = loop.collator.collate(loop.sampler.sample_batch(0)[:2], step=0)
    is_kept = batch.conditioning.token_weights.flatten() > 0
    assert not is_kept.all()
    calls = []

    def record_inputs(predicted, targets):
        calls.append((predicted, targets))
        return torch.zeros(len(targets))

    replace(loop.objective, perceptual_loss=record_inputs).compute_loss(
        predict_zero_velocity, batch
    )
    # With zero velocity, the prediction is the noisy input. A dropped token keeps its target.
    noisy = add_noise(batch.targets, batch.noise, batch.sigmas.view(-1, 1, 1, 1))
    tokens = torch.where(is_kept[:, None], pack_latents(noisy), pack_latents(batch.targets))
    expected = unpack_latents(tokens, batch.targets.shape[-2])
    torch.testing.assert_close(calls, [(expected, batch.targets)])

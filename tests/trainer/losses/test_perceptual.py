from dataclasses import replace

import pytest
import torch

from styleflow import StyleFlowError
from tests.support.synthetic_data import create_benchmark
from tests.trainer.helpers import assert_identical
from trainer.data.cache import ImageVariant
from trainer.losses import perceptual


@pytest.fixture
def loop(create_loop):
    return create_loop(perceptual_weight=2.0, grid_jitter=1.0, backdrop_tokens=0.2)


def compute_gradient_and_validation_loss(loop):
    loop.state.optimizer.zero_grad()
    loop.accumulate_gradients(0)
    gradient = loop.state.parameters["x_embedder.seed.weight"].grad.clone()
    return gradient, loop.compute_validation_loss()


def test_network_predicts_teacher_features_better_than_their_mean(loop):
    cache, network = loop.collator.cache, loop.objective.perceptual_loss
    variants = [ImageVariant(p.target, loop.plan.get_size(p)) for p in loop.plan.train_pairs]
    variants.sort(key=cache.get_key)
    latents = cache.load_latents(variants)
    expected = perceptual.compute_teacher_features(cache, variants, loop.accelerator).float()
    actual = network.extract_features(latents)[-1]
    assert (actual - expected).square().mean() < 0.95 * expected.var(dim=(0, 2, 3)).mean()
    assert network(latents, latents).max() == 0
    assert network(latents, latents.roll(1, 0)).min() > 0


def test_cached_network_loads_without_the_teacher(loop, monkeypatch):
    monkeypatch.setattr(perceptual, "compute_teacher_features", None)
    network = perceptual.load_perceptual_loss(loop.plan, loop.collator.cache, loop.accelerator)
    assert_identical(network.state_dict(), loop.objective.perceptual_loss.state_dict())


def test_a_single_target_is_rejected(create_loop, directory):
    data = create_benchmark(directory / "Shop", train=1, valid=0, test=0)
    with pytest.raises(StyleFlowError, match="perceptual_weight needs at least 2.*set it to 0"):
        create_loop(data=data, perceptual_weight=1.0)


def test_perceptual_term_changes_gradients_but_not_the_validation_loss(loop):
    gradient, validation_loss = compute_gradient_and_validation_loss(loop)
    assert loop.validation_objective.perceptual_loss is None
    loop.objective = replace(loop.objective, perceptual_loss=None)
    plain_gradient, plain_validation_loss = compute_gradient_and_validation_loss(loop)
    assert not torch.allclose(gradient, plain_gradient, rtol=0.01)
    assert validation_loss == plain_validation_loss

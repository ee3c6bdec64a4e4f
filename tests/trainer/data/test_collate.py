import torch

from styleflow.models.flux1.packing import unpack_latents
from tests.trainer.helpers import predict_zero_velocity


def capture_transformer_inputs(loop, samples, step):
    """Return the transformer's unpacked input latents, and the position of its first token."""
    inputs = {}

    def transformer(**kwargs):
        inputs.update(kwargs)
        return predict_zero_velocity(**kwargs)

    loop.objective.compute_loss(transformer, loop.collator.collate(samples, step))
    row_count = len(inputs["img_ids"][:, 1].unique())
    return unpack_latents(inputs["hidden_states"], 2 * row_count), inputs["img_ids"][0].tolist()


def test_backdrop_token_weights_are_unbiased(create_loop):
    loop = create_loop(backdrop_tokens=0.2)
    samples = loop.sampler.sample_batch(0)[:1]
    batches = (loop.collator.collate(samples, step) for step in range(600))
    weights = torch.stack([batch.conditioning.token_weights for batch in batches])
    assert (weights == 0).any()
    assert (weights.mean(dim=0) - 1).abs().max() < 0.3


def test_grid_jitter_shifts_the_patch_grid_by_half_a_token(create_loop):
    loop = create_loop(grid_jitter=1.0)
    samples = loop.sampler.sample_batch(0)[:2]
    latents, position = capture_transformer_inputs(loop, samples, step=None)
    jittered_latents, jittered_position = capture_transformer_inputs(loop, samples, step=0)
    assert torch.equal(jittered_latents, latents[..., 1:-1, 1:-1])
    assert position == [0, 0, 0]
    assert jittered_position == [0, 0.5, 0.5]

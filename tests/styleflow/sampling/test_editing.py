import torch

from styleflow.sampling import flow
from styleflow.sampling.editing import FlowEdit


def create_velocity_fn(prediction):
    return lambda latents, sigma: (latents - prediction) / sigma


def test_edit_keeps_the_source_except_where_the_predictions_differ():
    source, noise = flow.sample_noise((1, 4, 12, 12), [0, 1])
    source_prediction = torch.zeros_like(source)
    target_prediction = source_prediction.clone()
    target_prediction[..., 6:, :] = 5
    edit, sigmas = FlowEdit(source), flow.get_sigmas(4, 3.0)

    flow.sample_euler(edit.wrap_source(create_velocity_fn(source_prediction)), noise, sigmas)
    velocity_fn = edit.wrap_target(create_velocity_fn(target_prediction))
    actual = flow.sample_euler(velocity_fn, noise, sigmas)

    torch.testing.assert_close(actual[..., :5, :], source[..., :5, :])
    torch.testing.assert_close(actual[..., 6:, :], target_prediction[..., 6:, :])

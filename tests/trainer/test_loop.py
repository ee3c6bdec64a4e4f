import peft
import pytest
import torch
from PIL import Image

from tests.support import small_flux
from tests.trainer.helpers import assert_gradients_match
from trainer.model import get_trainable_parameters

AUTHORS_LORA_TARGETS = [
    *"x_embedder to_q to_k to_v to_out.0 add_q_proj add_k_proj add_v_proj to_add_out".split(),
    *"ff.net.0.proj ff.net.2 ff_context.net.0.proj ff_context.net.2".split(),
]


def encode_image(pipeline, path):
    pixels = pipeline.image_processor.preprocess(Image.open(path))
    return (pipeline.vae.encode(pixels).latent_dist.mean - 0.1159) * 0.3611


def compute_reference_loss(pipeline, seed_columns, sample):
    """One sample's loss, computed with diffusers alone."""
    with torch.no_grad():
        text = sample.instruction
        tokens, pooled, text_ids = pipeline.encode_prompt(text, text, max_sequence_length=512)
        target = encode_image(pipeline, sample.target_path)
        seed = encode_image(pipeline, sample.seed_path)
    noise = torch.randn(target.shape, generator=torch.Generator().manual_seed(sample.noise_seed))
    noisy = (1 - sample.sigma) * target + sample.sigma * noise
    noisy, seed, target_velocity = (
        pipeline._pack_latents(latents, 1, 16, 12, 8) for latents in (noisy, seed, noise - target)
    )
    transformer = pipeline.transformer
    image_ids = pipeline._prepare_latent_image_ids(1, 6, 4, "cpu", torch.float32)
    timestep, guidance = torch.tensor([sample.sigma]), torch.tensor([3.5])
    seed_embedding = seed @ seed_columns.T
    with transformer.x_embedder.register_forward_hook(lambda _, __, out: out + seed_embedding):
        velocity = transformer(noisy, tokens, pooled, timestep, image_ids, text_ids, guidance)
    return torch.nn.functional.mse_loss(velocity.sample, target_velocity)


def test_paper_recipe_matches_a_plain_diffusers_and_peft_step(create_loop, flux_directory):
    loop = create_loop("paper")
    actual = loop.state.parameters
    for parameter in actual.values():
        parameter.data.normal_(0, 0.05)
    actual_loss = loop.accumulate_gradients(0)

    pipeline = small_flux.load_diffusers_pipeline(flux_directory)
    lora_config = peft.LoraConfig(r=16, lora_alpha=16, target_modules=AUTHORS_LORA_TARGETS)
    pipeline.transformer.add_adapter(lora_config)
    expected = {
        name.replace("x_embedder", "x_embedder.noise"): parameter
        for name, parameter in get_trainable_parameters(pipeline.transformer).items()
    }
    expected["x_embedder.seed.weight"] = seed_columns = torch.nn.Parameter(torch.zeros(128, 64))
    assert actual.keys() == expected.keys()
    for name, parameter in expected.items():
        parameter.data.copy_(actual[name])
    samples = loop.sampler.sample_batch(0)
    expected_loss = sum(compute_reference_loss(pipeline, seed_columns, s) for s in samples) / 8
    expected_loss.backward()

    assert actual_loss == pytest.approx(expected_loss.item(), abs=1e-5)
    assert_gradients_match(actual, expected)


def test_adapter_training_lowers_the_validation_loss(create_loop):
    loop = create_loop(steps=40, batch_size=2, warmup_steps=2, learning_rate=3e-3)
    initial_loss = loop.compute_validation_loss()
    for step in range(40):
        loop.train_step(step)
    assert loop.compute_validation_loss() < 0.9 * initial_loss


def test_loop_averages_any_objective_over_uneven_micro_batches(create_loop):
    class SigmaObjective:
        def compute_loss(self, model, batch):
            return batch.sigmas * (1 + model.x_embedder.seed.weight[0, 0])  # the weight is 0

    loop = create_loop(batch_size=5, micro_batch=2)
    loop.objective = SigmaObjective()
    mean_sigma = sum(sample.sigma for sample in loop.sampler.sample_batch(0)) / 5
    assert loop.accumulate_gradients(0) == pytest.approx(mean_sigma)
    gradient = loop.state.parameters["x_embedder.seed.weight"].grad
    assert gradient[0, 0].item() == pytest.approx(mean_sigma)

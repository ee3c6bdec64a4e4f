import shutil

import peft
import pytest
import torch
from diffusers import Flux2KleinPipeline
from PIL import Image

from styleflow import StyleFlowError
from styleflow.text.instructions import format_prompt
from tests.support.processes import to_argv
from tests.support.small_klein import TRAIN_FLAGS
from tests.support.workers import run_two_workers
from tests.trainer.helpers import (
    assert_gradients_match,
    assert_identical,
    create_plan,
    load_weights,
)
from trainer.__main__ import main
from trainer.model import get_trainable_parameters


def compute_reference_loss(pipeline, sample, prompt):
    """One sample's loss, computed with diffusers alone."""
    with torch.no_grad():
        text, text_ids = pipeline.encode_prompt(prompt)
        target, seed = (
            pipeline._encode_vae_image(pipeline.image_processor.preprocess(Image.open(path)), None)
            for path in (sample.target_path, sample.seed_path)
        )
    noise = torch.randn(target.shape, generator=torch.Generator().manual_seed(sample.noise_seed))
    noisy = (1 - sample.sigma) * target + sample.sigma * noise
    tokens = torch.cat([pipeline._pack_latents(noisy), pipeline._pack_latents(seed)], dim=1)
    ids = torch.cat([pipeline._prepare_latent_ids(noisy), pipeline._prepare_image_ids([seed])], 1)
    output = pipeline.transformer(tokens, text, torch.tensor([sample.sigma]), ids, text_ids).sample
    target_velocity = pipeline._pack_latents(noise - target)
    return torch.nn.functional.mse_loss(output[:, : target_velocity.shape[1]], target_velocity)


def test_recipe_matches_a_plain_diffusers_and_peft_step(create_loop, klein_base_directory):
    loop = create_loop("klein", model=klein_base_directory, seed_dropout=0)
    actual = loop.state.parameters
    for parameter in actual.values():
        parameter.data.normal_(0, 0.05)
    actual_loss = loop.accumulate_gradients(0)

    pipeline = Flux2KleinPipeline.from_pretrained(klein_base_directory)
    modules = dict(pipeline.transformer.named_modules())
    targets = [n for n in modules if "blocks" in n and isinstance(modules[n], torch.nn.Linear)]
    pipeline.transformer.add_adapter(peft.LoraConfig(r=32, lora_alpha=32, target_modules=targets))
    expected = get_trainable_parameters(pipeline.transformer)
    assert actual.keys() == expected.keys()
    for name, parameter in expected.items():
        parameter.data.copy_(actual[name])
    losses = [
        compute_reference_loss(
            pipeline, sample, format_prompt(sample.instruction, loop.plan.config)
        )
        for sample in loop.sampler.sample_batch(0)
    ]
    expected_loss = torch.stack(losses).mean()
    expected_loss.backward()

    assert actual_loss == pytest.approx(expected_loss.item(), rel=1e-5)
    assert_gradients_match(actual, expected)


@pytest.mark.parametrize("recipe_name", ["klein", "24gb", "16gb"])
def test_training_lowers_the_validation_loss(create_loop, klein_base_directory, recipe_name):
    settings = {
        "steps": 8,
        "batch_size": 2,
        "warmup_steps": 0,
        "learning_rate": 2e-2,
        "decay": "none",
        "rank": 32,
    }
    loop = create_loop(recipe_name, model=klein_base_directory, **settings)
    initial_loss = loop.compute_validation_loss()
    for step in range(8):
        loop.train_step(step)
    assert loop.compute_validation_loss() < 0.9 * initial_loss


def test_seed_is_encoded_at_the_reference_size(create_loop, klein_base_directory, three_pairs):
    loop = create_loop("klein", three_pairs, klein_base_directory, resolution=288, aspects=(0.25,))
    batch = loop.collator.collate(loop.sampler.sample_batch(0)[:1], step=0)
    assert batch.targets.shape == (1, 128, 576 // 16, 144 // 16)
    assert batch.conditioning.seeds[0].shape == (1, 128, 512 // 16, 128 // 16)


def test_run_has_previews_and_resumes_exactly(klein_run, benchmark_directory, directory):
    assert Image.open(klein_run / "samples" / "step-0000004.png").height == 3 * 96
    assert "Apache-2.0" in (klein_run / "MODEL_CARD.md").read_text(encoding="utf-8")
    run_directory = shutil.copytree(klein_run, directory / "run")
    (run_directory / "styleflow.safetensors").unlink()
    shutil.rmtree(run_directory / "checkpoints" / "step-0000004")
    main(to_argv(benchmark_directory, "-o", run_directory, "--resume", "--preview-every", 0))
    assert_identical(load_weights(run_directory), load_weights(klein_run))


def test_ddp_matches_one_process(klein_run, klein_base_directory, benchmark_directory, directory):
    flags = ["--model", klein_base_directory, *TRAIN_FLAGS, "--preview-every", 0, "-o", directory]
    assert "on 2 x cpu." in run_two_workers("trainer", benchmark_directory, *flags)
    torch.testing.assert_close(load_weights(directory), load_weights(klein_run), atol=1e-3, rtol=0)


def test_unsupported_settings_are_rejected(
    klein_directory, klein_base_directory, benchmark_directory
):
    with pytest.raises(StyleFlowError, match="is distilled.*--model klein-base"):
        create_plan(benchmark_directory, klein_directory, "klein")
    with pytest.raises(StyleFlowError, match="Omit word_dropout"):
        create_plan(benchmark_directory, klein_base_directory, "klein", word_dropout=0.1)

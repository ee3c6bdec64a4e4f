import json
import shutil

import pytest
import torch
from diffusers import FluxTransformer2DModel
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution

from styleflow import StyleFlow
from styleflow.config.options import SamplingOptions, resolve_options
from styleflow.generator import GenerationRequest
from styleflow.models.base import Conditioning
from styleflow.models.flux1.family import Flux1Family
from styleflow.models.flux1.folding import fold_padding
from styleflow.models.flux1.packing import pack_latents
from tests.support import small_flux
from tests.support.paths import OTHER_SEED_PATH, SEED_PATH
from tests.support.synthetic_data import max_pixel_diff

PROMPT = "Generate an image of blue jeans"


@pytest.fixture
def transformer_path(flux_directory):
    return next((flux_directory / "transformer").glob("*.safetensors"))


@pytest.mark.parametrize("file_format", ["styleflow", "authors", "alpha in header"])
def test_unfolded_sampling_matches_diffusers(
    flux_directory, authors_adapter_path, directory, monkeypatch, file_format
):
    path = directory / "adapter.safetensors"
    if file_format == "styleflow":
        config = small_flux.ADAPTER_CONFIG.model_copy(update={"folding": None})
        small_flux.save_adapter(path, config)
    elif file_format == "authors":
        shutil.copy(authors_adapter_path, path)
    else:
        lora = small_flux.create_random_lora(input_width=128)
        peft_config = {
            "transformer.r": 4,
            "transformer.lora_alpha": 10,
            "transformer.target_modules": list(lora),
        }
        small_flux.save_lora(path, lora, header={"lora_adapter_metadata": json.dumps(peft_config)})
    pipeline = StyleFlow.load(flux_directory, path, device="cpu")
    options = SamplingOptions(size=(64, 96), steps=4)
    params = resolve_options(options, pipeline.config, has_negative=False)
    reference = small_flux.load_diffusers_pipeline(flux_directory)
    reference.load_lora_weights(directory, weight_name=path.name)
    loaded = [name for name, _ in reference.transformer.named_modules() if name.endswith(".lora_A")]
    assert len(loaded) == len(small_flux.create_random_lora())

    # diffusers samples the seed's posterior. Return the mean instead, so that the inputs are equal.
    means = []

    def record_mean(posterior, **_):
        means.append(posterior.mean)
        return posterior.mean

    monkeypatch.setattr(DiagonalGaussianDistribution, "sample", record_mean)
    results = []
    for seed_path in (SEED_PATH, OTHER_SEED_PATH):
        seed = pipeline.prepare(seed_path, size=params.size)
        inputs = pipeline.generator.encode_requests(
            [GenerationRequest(seed, PROMPT, 0)], options, params
        )
        expected = reference(
            PROMPT,
            control_image=seed,
            width=64,
            height=96,
            num_inference_steps=4,
            latents=pack_latents(inputs.noise),
            output_type="latent",
        ).images
        # The VAE's rounding depends on the memory layout, so compare its output separately.
        expected_seeds = [(means[-1] - 0.1159) * 0.3611]
        torch.testing.assert_close(inputs.seeds, expected_seeds, atol=1e-3, rtol=0)
        inputs.seeds = expected_seeds
        actual = pack_latents(pipeline.generator.sampler.sample(inputs, params))
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)
        results.append(expected)
    assert not torch.allclose(*results, atol=1e-2)


def test_single_file_matches_directory(
    flux_pipeline, flux_directory, transformer_path, adapter_path, directory
):
    path = shutil.copy(transformer_path, directory / "flux1-dev.safetensors")
    pipeline = StyleFlow.load(path, adapter_path, components=str(flux_directory), device="cpu")
    [actual] = pipeline.generate(SEED_PATH, "jeans")
    [expected] = flux_pipeline.generate(SEED_PATH, "jeans")
    assert max_pixel_diff(actual, expected) == 0


def test_gguf_model_applies_the_adapter_and_depends_on_the_seed(
    flux_pipeline, flux_directory, transformer_path, adapter_path, directory
):
    path = directory / "flux.gguf"
    small_flux.save_gguf(transformer_path, path)
    quantized = StyleFlow.load(path, adapter_path, components=str(flux_directory), device="cpu")
    [expected] = flux_pipeline.generate(SEED_PATH, "jeans")
    [actual] = quantized.generate(SEED_PATH, "jeans")
    [other_seed] = quantized.generate(OTHER_SEED_PATH, "jeans")
    assert max_pixel_diff(actual, expected) < max_pixel_diff(actual, other_seed)


def test_schnell_defaults_to_four_unshifted_steps(flux_directory, authors_adapter_path, directory):
    shutil.copytree(flux_directory, directory / "schnell")
    transformer = FluxTransformer2DModel(**small_flux.TRANSFORMER | {"guidance_embeds": False})
    transformer.save_pretrained(directory / "schnell" / "transformer")
    pipeline = StyleFlow.load(directory / "schnell", authors_adapter_path, device="cpu")
    steps = []
    pipeline.generate(SEED_PATH, "jeans", size=(64, 64), on_progress=lambda n, _: steps.append(n))
    assert steps == [1, 2, 3, 4]
    assert pipeline.config.shift == 1
    assert "Apache-2.0" in pipeline.generator.family.spec.license


@torch.no_grad()
def test_zero_weight_tokens_and_grid_offset_are_equivalent_to_cropping():
    torch.manual_seed(0)
    transformer = FluxTransformer2DModel(**small_flux.TRANSFORMER)
    family = Flux1Family("random", dict(transformer.config))
    text = fold_padding(torch.randn(8, 32), 8, torch.randn(32), None)
    latents, sigma = torch.randn(1, 16, 6, 8), torch.tensor(0.5)
    token_weights = torch.ones(3, 4)
    token_weights[0] = 0
    masked = Conditioning(text, guidance=3.5, token_weights=token_weights)
    cropped = Conditioning(text, guidance=3.5, grid_offset=(2, 0))
    actual = family.predict_velocity(transformer, latents, sigma, masked)
    expected = family.predict_velocity(transformer, latents[:, :, 2:], sigma, cropped)
    torch.testing.assert_close(actual[:, :, 2:], expected, atol=1e-6, rtol=0)
    assert not actual[:, :, :2].any()

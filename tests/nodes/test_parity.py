"""The nodes produce the same results as the headless pipeline."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from styleflow import StyleFlow
from styleflow.cli import generate
from styleflow.config.options import SamplingOptions, resolve_options
from styleflow.generator import GenerationRequest
from styleflow.metadata.instruction import read_stored_instruction
from styleflow.text.colours import replace_colour
from tests.support.graphs import OTHER_SEED_NAME, ProbeGraph
from tests.support.paths import EXAMPLES_DIRECTORY, OTHER_SEED_PATH, SEED_PATH
from tests.support.processes import to_argv
from tests.support.synthetic_data import max_pixel_diff

# The defaults of `GraphBuilder.sample_latent`.
INSTRUCTION = "blue (cotton) jeans"
NOISE_SEED = 3


def sample_headless(pipeline, **option_values):
    options = SamplingOptions(**option_values)
    sampler, params = pipeline.generator.select_sampler(options)
    seed = pipeline.prepare(SEED_PATH, size=params.size)
    request = GenerationRequest(seed, INSTRUCTION, NOISE_SEED)
    return sampler.sample(pipeline.generator.encode_requests([request], options, params), params)


def compute_normalized_latent(graph, pipeline, link=None):
    """ComfyUI's LATENT is in the VAE's scale; the pipeline's latents are normalized."""
    return pipeline.generator.vae.normalize(graph.compute_tensor(link))


def assert_parity(graph, pipeline, **option_values):
    actual = compute_normalized_latent(graph, pipeline)
    expected = sample_headless(pipeline, **option_values)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_mini_latent_matches_pipeline(mini_graph, mini_pipeline):
    empty_latent = mini_graph.concat_seed().latent
    for preset in ("draft", "exact"):  # exact must not keep draft's weights
        mini_graph.sample_latent(latent=empty_latent, preset=preset)
        assert_parity(mini_graph, mini_pipeline, preset=preset)


def test_mini_image_matches_cli(comfyui, mini_graph, directory):
    shutil.copy(SEED_PATH, comfyui.base_directory / "input" / "my seed é.png")
    [image] = mini_graph.concat_seed("my seed é.png").sample_latent(INSTRUCTION).compute_images()
    output_path = directory / "output.png"
    generate.main(to_argv(SEED_PATH, INSTRUCTION, "-o", output_path, "--noise-seed", NOISE_SEED))
    assert max_pixel_diff(image, Image.open(output_path)) <= 2


@pytest.mark.parametrize(
    "options",
    [{}, {"cfg": 2.5, "guidance": 2.0}, {"seed_guidance": 2.0}, {"preset": "fast", "steps": 20}],
    ids=str,
)
def test_flux_latent_matches_pipeline(flux_graph, flux_pipeline, options):
    assert_parity(flux_graph.concat_seed().sample_latent(**options), flux_pipeline, **options)


def test_negative_matches_pipeline(flux_graph, flux_pipeline):
    flux_graph.concat_seed().sample_latent(negative=flux_graph.build_instruction("a red skirt"))
    assert_parity(flux_graph, flux_pipeline, negative="a red skirt")


@pytest.mark.parametrize("preset", ["exact", "draft"])
def test_authors_adapter_matches_pipeline(
    create_flux_graph, flux_directory, authors_adapter_path, preset
):
    pipeline = StyleFlow.load(flux_directory, authors_adapter_path, strength=0.5, device="cpu")
    graph = create_flux_graph().load_adapter("authors.safetensors", strength=0.5)
    graph.concat_seed(width=64, height=64).sample_latent(steps=3, preset=preset)
    assert_parity(graph, pipeline, steps=3, size=(64, 64), preset=preset)


def test_masked_seed_matches_pipeline(flux_graph, flux_pipeline):
    image_name, mask_name = "phone/sweater-on-floor.jpg", "masks/sweater-on-floor.png"
    image = flux_graph.load_garment(f"examples/{image_name}")[0]
    flux_graph.concat_seed(image=image, mask=flux_graph.load_mask(f"examples/{mask_name}"))
    [actual] = flux_graph.compute_images(flux_graph.seed_preview)
    expected = flux_pipeline.prepare(
        EXAMPLES_DIRECTORY / image_name, EXAMPLES_DIRECTORY / mask_name
    )
    assert max_pixel_diff(actual, expected) == 0


@pytest.mark.parametrize("is_redraw", [True, False])
def test_start_image_matches_pipeline(flux_graph, flux_pipeline, is_redraw):
    """The start image is resized and padded, since its aspect ratio is not the output's."""
    graph, size, mask_name = flux_graph, (96, 96), "masks/lower-half.png"
    graph.concat_seed(width=size[0], height=size[1])
    inputs = {"model": graph.model, "vae": graph.vae, "latent": graph.latent}
    if is_redraw:
        inputs["mask"] = graph.load_mask(f"examples/{mask_name}")
    image = graph.load_garment(OTHER_SEED_NAME)[0]
    graph.latent = graph.add_node("StyleFlowStartLatent", image=image, **inputs)[0]
    graph.sample_latent(denoise=0.7, steps=3)
    decoded = graph.add_node("StyleFlowDecode", samples=graph.latent, vae=graph.vae)[0]
    [actual] = graph.compute_images(decoded)
    options = {"start": OTHER_SEED_PATH, "size": size, "denoise": 0.7, "steps": 3}
    options["redraw"] = EXAMPLES_DIRECTORY / mask_name if is_redraw else None
    [expected] = flux_pipeline.generate(SEED_PATH, INSTRUCTION, NOISE_SEED, **options)
    assert max_pixel_diff(actual, expected) <= 2
    if is_redraw:
        kept_box = 0, 0, 96, 40
        assert max_pixel_diff(actual.crop(kept_box), expected.crop(kept_box)) == 0


def test_exclusion_and_untrained_negative_match_pipeline(mini_graph, mini_pipeline):
    text, negative = "jeans without rips", "a belt"
    graph = mini_graph.concat_seed()
    graph.sample_latent(text, negative=graph.build_instruction(negative), steps=2)
    [expected] = mini_pipeline.generate(SEED_PATH, text, NOISE_SEED, negative=negative, steps=2)
    assert max_pixel_diff(graph.compute_images()[0], expected) <= 2


def test_noise_mask_matches_pipeline(flux_graph, flux_pipeline):
    graph, pipeline, size = flux_graph, flux_pipeline, (96, 128)
    graph.concat_seed(width=96, height=128)
    # A second Seed Latent Concat resizes and pads the start image.
    concat_inputs = graph["StyleFlowSeedLatentConcat-0"]["inputs"].copy()
    concat_inputs["image"] = graph.load_garment(OTHER_SEED_NAME)[0]
    start_image = graph.add_node("StyleFlowSeedLatentConcat", **concat_inputs)[2]
    start_latent = graph.add_node("VAEEncode", pixels=start_image, vae=graph.vae)[0]
    lower_half = graph.load_mask("examples/masks/lower-half.png")
    masked_latent = graph.add_node("SetLatentNoiseMask", samples=start_latent, mask=lower_half)[0]
    graph.sample_latent(latent=masked_latent, denoise=0.7)
    actual = compute_normalized_latent(graph, pipeline)
    start_latents = compute_normalized_latent(graph, pipeline, start_latent)

    options = SamplingOptions(size=size, denoise=0.7)
    params = resolve_options(options, pipeline.config, has_negative=False)
    mask = Image.new("L", size)
    mask.paste(255, (0, 64, 96, 128))
    seed, start = (pipeline.prepare(path, size=size) for path in (SEED_PATH, OTHER_SEED_PATH))
    request = GenerationRequest(seed, INSTRUCTION, NOISE_SEED, start=start, redraw=mask)
    inputs = pipeline.generator.encode_requests([request], options, params)
    # The stock VAE Encode rounds differently, so both samplers start from its latents.
    torch.testing.assert_close(start_latents, inputs.start_latents, atol=1e-2, rtol=0)
    inputs.start_latents = start_latents
    torch.testing.assert_close(
        actual, pipeline.generator.sampler.sample(inputs, params), atol=1e-4, rtol=0
    )
    torch.testing.assert_close(actual[:, :, :8], start_latents[:, :, :8], atol=1e-4, rtol=0)


def test_save_image_keeps_the_instruction_of_a_derived_image(comfyui):
    """In the second run, Load Garment is cached."""
    pick_name = "picks/jeans.png"
    instruction = read_stored_instruction(EXAMPLES_DIRECTORY / pick_name)
    for colour in ("red", "olive"):
        graph = ProbeGraph(comfyui)
        image = graph.load_garment(f"examples/{pick_name}")[0]
        recoloured = graph.add_node("StyleFlowRecolour", image=image, colour=colour)[0]
        graph.add_node("SaveImage", images=recoloured, filename_prefix=f"derived/{colour}")
        comfyui.run_graph(graph)
        [path] = comfyui.base_directory.glob(f"output/derived/{colour}_*.png")
        assert colour in read_stored_instruction(path)
        assert read_stored_instruction(path) == replace_colour(instruction, colour)


def test_all_white_mask_redraws_the_whole_image(create_flux_graph):
    def sample_image(has_mask):
        graph = create_flux_graph().load_adapter().concat_seed()
        image, mask, _ = graph.load_garment()
        inputs = {"model": graph.model, "vae": graph.vae, "latent": graph.latent, "image": image}
        inputs |= {"invert_mask": False} | ({"mask": mask} if has_mask else {})
        graph.sample_latent(latent=graph.add_node("StyleFlowStartLatent", **inputs)[0], denoise=0.7)
        return graph.compute_images()[0]

    assert max_pixel_diff(sample_image(True), sample_image(False)) <= 1


def test_item_of_a_batch_is_redrawn_on_its_own_start_image(flux_graph):
    graph = flux_graph.concat_seed(width=96, height=128)
    inputs = {"model": graph.model, "vae": graph.vae, "latent": graph.latent}
    inputs |= {
        "image": graph.load_seed_batch(),
        "mask": graph.load_mask("examples/masks/lower-half.png"),
    }
    batch = graph.add_node("StyleFlowStartLatent", **inputs)[0]
    second = graph.add_node("LatentFromBatch", samples=batch, batch_index=1, length=1)[0]
    graph.sample_latent(latent=second, steps=1)
    decoded = graph.add_node("StyleFlowDecode", samples=graph.latent, vae=graph.vae)[0]
    [actual] = graph.compute_images(decoded)
    expected, kept_box = Image.open(OTHER_SEED_PATH).resize(actual.size), (30, 30, 66, 60)
    assert np.abs(np.subtract(actual.crop(kept_box), expected.crop(kept_box), dtype=int)).mean() < 5

import os

import numpy as np
import pytest
import torch
from PIL import Image

from styleflow import StyleFlow, StyleFlowError
from styleflow.__main__ import main
from styleflow.config.options import SamplingOptions
from styleflow.generator import GenerationRequest
from styleflow.images.segmentation import compute_garment_colour
from styleflow.metadata.png import read_metadata
from styleflow.models.base import ModelFamily
from tests.support.paths import EXAMPLES_DIRECTORY, OTHER_SEED_PATH, SEED_PATH
from tests.support.processes import to_argv
from tests.support.synthetic_data import max_pixel_diff


def mean_pixel_diff(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def test_mini_uses_the_requested_colour_or_matches_the_seed(mini_pipeline):
    black, rust, navy = mini_pipeline.generate(
        [OTHER_SEED_PATH, OTHER_SEED_PATH, SEED_PATH],
        ["black trousers", "matching trousers", "matching trousers"],
    )
    assert black.size == (144, 192)
    assert compute_garment_colour(black).max() < 60
    red_minus_blue = [1, 0, -1]
    assert compute_garment_colour(rust) @ red_minus_blue > 40
    assert compute_garment_colour(navy) @ red_minus_blue < 10


def test_image_does_not_depend_on_its_batch(flux_pipeline):
    long_instruction = "a long skirt, " * 20
    batch = flux_pipeline.generate(
        [SEED_PATH, OTHER_SEED_PATH], ["jeans", long_instruction], noise_seed=5, count=2
    )
    assert len(batch) == 4
    assert max_pixel_diff(batch[0], batch[1]) > 20
    [jeans] = flux_pipeline.generate(SEED_PATH, "jeans", noise_seed=6)
    assert max_pixel_diff(batch[1], jeans) <= 1
    [skirt] = flux_pipeline.generate(Image.open(OTHER_SEED_PATH), long_instruction, 7)
    assert max_pixel_diff(batch[2], skirt) <= 1


def test_progress_counts_all_batches_when_negatives_differ(mini_pipeline):
    updates = []
    instructions = ["jeans", "jeans with no rips"]
    mini_pipeline.generate(
        SEED_PATH, instructions, steps=2, on_progress=lambda *update: updates.append(update)
    )
    assert updates == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_seed_and_text_encodings_are_cached(flux_pipeline, monkeypatch):
    def fail_encoding(*args, **kwargs):
        pytest.fail("a cached input was encoded again")

    flux_pipeline.generate(SEED_PATH, "cached jeans")
    monkeypatch.setattr(flux_pipeline.generator.vae, "encode", fail_encoding)
    assert flux_pipeline.generate(SEED_PATH, "a new skirt")
    monkeypatch.undo()
    monkeypatch.setattr(flux_pipeline.generator.text_encoder, "encode", fail_encoding)
    assert flux_pipeline.generate(Image.new("RGB", (9, 9), "pink"), "cached jeans")


def test_bf16_on_cpu_is_close_to_fp32(flux_pipeline, flux_directory, adapter_path, monkeypatch):
    monkeypatch.setattr("styleflow.generator.select_dtype", lambda *_: torch.bfloat16)
    bf16_pipeline = StyleFlow.load(flux_directory, adapter_path, device="cpu")
    assert bf16_pipeline.generator.sampler.transformer.proj_out.weight.dtype == torch.bfloat16
    [actual] = bf16_pipeline.generate(SEED_PATH, "jeans", steps=4)
    [expected] = flux_pipeline.generate(SEED_PATH, "jeans", steps=4)
    [other_seed] = flux_pipeline.generate(OTHER_SEED_PATH, "jeans", steps=4)
    assert mean_pixel_diff(actual, expected) < mean_pixel_diff(other_seed, expected) / 3


def test_distance_from_the_start_image_grows_with_denoise(flux_pipeline):
    baseline, *images = (
        flux_pipeline.generate(SEED_PATH, "jeans", 9, start=OTHER_SEED_PATH, denoise=denoise)[0]
        for denoise in (0.001, 0.1, 0.3, 0.9)
    )
    distances = [mean_pixel_diff(baseline, image) for image in images]
    assert distances == sorted(distances)
    assert distances[0] > 0


def test_pixels_outside_the_redraw_mask_are_unchanged(flux_pipeline):
    [start] = flux_pipeline.generate(SEED_PATH, "jeans")
    mask = Image.new("L", (64, 96))
    mask.paste(255, (0, 50, 64, 96))
    [redrawn] = flux_pipeline.generate(SEED_PATH, "a skirt", 1, start=start, redraw=mask)
    changed = np.asarray(redrawn) != np.asarray(start)
    assert not changed[:50].any()
    assert changed[50:].mean() > 0.5


def test_seed_guidance_scales_the_influence_of_the_seed(flux_pipeline):
    distances = {}
    for seed_guidance in (0, 1, 3):
        [first] = flux_pipeline.generate([SEED_PATH], "jeans", seed_guidance=seed_guidance)
        [second] = flux_pipeline.generate(OTHER_SEED_PATH, "jeans", seed_guidance=seed_guidance)
        distances[seed_guidance] = mean_pixel_diff(first, second)
    assert distances[0] < 0.01 < distances[1] < distances[3]


def test_negative_prompt_changes_the_image(flux_pipeline):
    [baseline] = flux_pipeline.generate(SEED_PATH, "jeans", negative="", cfg=3)
    [guided] = flux_pipeline.generate(SEED_PATH, "jeans", negative="red wool", cfg=3)
    assert max_pixel_diff(baseline, guided) > 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"seeds": None}, "seeds is missing"),
        ({"seeds": []}, "seeds is empty"),
        (
            {"seeds": [SEED_PATH] * 2, "instructions": ["jeans"] * 3},
            "seeds has 2, instructions has 3",
        ),
        ({"instructions": "jeans " * 600}, "above the limit of 512"),
        ({"instructions": "蓝色阔腿牛仔裤"}, "non-Latin script"),
        ({"size": (100, 100)}, "size.*multiple of 16"),
        ({"preset": "quick"}, "preset"),
        ({"stpes": 3}, "stpes: unknown field"),
        ({"count": 10**6}, "exceeds the limit"),
        ({"denoise": 0.5}, "Pass start"),
        ({"start": SEED_PATH, "redraw": Image.new("L", (384, 512))}, "mask is empty"),
        ({"negative": "red", "cfg": 1}, "no effect"),
        ({"seed_strength": 1e38}, "non-finite.*fp16"),
    ],
)
def test_invalid_argument_error_names_the_cause(flux_pipeline, arguments, cause):
    with pytest.raises(StyleFlowError, match=cause):
        flux_pipeline.generate(**{"seeds": SEED_PATH, "instructions": "jeans"} | arguments)


def test_metadata_reproduces_the_image_and_contains_no_directory(flux_pipeline, directory):
    path = directory / "plain save.png"
    [image] = flux_pipeline.generate(SEED_PATH, 'jeans "évasés"', noise_seed=4, steps=2)
    image.save(path)
    metadata = read_metadata(path)
    assert metadata.instruction == 'jeans "évasés"'
    assert metadata.noise_seed == 4
    assert metadata.options.steps == 2
    assert os.sep not in metadata.seed + metadata.adapter + metadata.model
    assert max_pixel_diff(flux_pipeline.again(path, SEED_PATH), image) == 0
    with pytest.raises(StyleFlowError, match="generated from the seed striped-top.png"):
        flux_pipeline.again(path, OTHER_SEED_PATH)


def test_command_numbers_variants_and_saves_the_prepared_seed(
    flux_pipeline, flux_directory, adapter_path, directory
):
    seed, mask = "examples/phone/sweater-on-floor.jpg", "examples/masks/sweater-on-floor.png"
    output = directory / "new"
    model_args = ["--model", flux_directory, "--adapter", adapter_path, "--device", "cpu"]
    main(to_argv(seed, "jeans", "-o", output / "out.png", "--mask", mask, "-n", 2, *model_args))
    assert {path.name for path in output.glob("[!.]*")} == {
        "out-0.png",
        "out-1.png",
        "out-seed.png",
    }
    assets = EXAMPLES_DIRECTORY.parent
    expected = flux_pipeline.prepare(assets / seed, assets / mask)
    assert max_pixel_diff(Image.open(output / "out-seed.png"), expected) == 0
    with pytest.raises(StyleFlowError, match="is an input"):
        main(to_argv(output / "out-0.png", "jeans", "-o", output / "out-0.png"))


def test_denoise_without_a_start_image_is_rejected_by_every_entry_point(flux_pipeline, directory):
    request = GenerationRequest(flux_pipeline.prepare(SEED_PATH), "jeans", noise_seed=0)
    with pytest.raises(StyleFlowError, match="denoise is 0.5, which requires an initial image"):
        next(flux_pipeline.generator.generate_images([request], SamplingOptions(denoise=0.5)))
    with pytest.raises(StyleFlowError, match="denoise is 0.5, which requires an initial image"):
        flux_pipeline.explore(SEED_PATH, "jeans", directory / "grid", denoise=0.5)
    assert not (directory / "grid").exists()


def test_mini_rejects_an_untrained_size(mini_pipeline):
    width, height = mini_pipeline.config.default_size
    with pytest.raises(StyleFlowError, match=f"512x512, but Mini .* {width}x{height}"):
        mini_pipeline.generate(SEED_PATH, "jeans", size=(512, 512))


def test_large_model_on_a_cpu_is_announced(flux_directory, adapter_path, monkeypatch, caplog):
    StyleFlow.load(flux_directory, adapter_path, device="cpu")
    assert "will run on the CPU" not in caplog.text
    monkeypatch.setattr(ModelFamily, "count_parameters", lambda _: 2 * 10**9)
    StyleFlow.load(flux_directory, adapter_path, device="cpu")
    assert "will run on the CPU" in caplog.text

"""Released adapters, PNG settings and explore directories reproduce the released images."""

import json
from pathlib import Path

import pytest
from PIL import Image

from styleflow import StyleFlow
from styleflow.images.preprocessing import load_redraw_mask
from tests.release.workspace import (
    FIXTURES_DIRECTORY,
    assert_matches_fixture,
    read_json,
    run_command,
)
from tests.support.synthetic_data import read_table

CASES = read_json(FIXTURES_DIRECTORY / "images" / "cases.json")
FLUX_ARGUMENTS = ("--model", "flux", "--adapter", "adapters/tiny-flux.safetensors")


@pytest.fixture(scope="module")
def pipeline_cache():
    return {}


def load_pipeline(pipeline_cache, load_arguments):
    key = json.dumps(load_arguments)
    if key not in pipeline_cache:
        pipeline_cache[key] = StyleFlow.load(**load_arguments, device="cpu")
    return pipeline_cache[key]


@pytest.mark.parametrize("name", CASES)
def test_generate_reproduces_image_and_settings(workspace, pipeline_cache, name):
    pipeline = load_pipeline(pipeline_cache, CASES[name]["load"])
    [image] = pipeline.generate(**CASES[name]["generate"])
    compared = image
    if mask_path := CASES[name]["generate"].get("redraw"):
        # The region is blended differently now; the pixels outside it are as released.
        mask = load_redraw_mask(mask_path, Image.open(mask_path).size, image.size)
        compared = Image.composite(
            Image.open(f"images/{name}.png"), image, mask.point(lambda v: 255 * (v > 0))
        )
    assert_matches_fixture(compared, f"images/{name}.png")

    image.save("actual.png")
    with Image.open("actual.png") as actual, Image.open(f"images/{name}.png") as expected:
        actual_settings = json.loads(actual.info["styleflow"])
        expected_settings = json.loads(expected.info["styleflow"])
    # Later releases may add keys.
    assert actual_settings.pop("options").items() >= expected_settings.pop("options").items()
    assert actual_settings.items() >= expected_settings.items()


@pytest.mark.parametrize("name", ["mini-guided", "flux-guided", "flux-masked", "authors-draft"])
def test_again_repeats_saved_png(workspace, pipeline_cache, name):
    pipeline = load_pipeline(pipeline_cache, CASES[name]["load"])
    inputs = CASES[name]["generate"]
    image = pipeline.again(f"images/{name}.png", seed=inputs["seeds"], mask=inputs.get("masks"))
    assert_matches_fixture(image, f"images/{name}.png")


def test_again_command_finds_seed_of_explore_cell(workspace):
    cell_name = "explore/" + read_table(Path("explore/manifest.csv"))[-1]["file"]
    run_command("styleflow", "again", cell_name, "-o", "actual.png", *FLUX_ARGUMENTS)
    with Image.open("actual.png") as image:
        assert_matches_fixture(image, cell_name)


def test_explore_generates_only_missing_cell(workspace):
    expected_manifest = read_table(Path("explore/manifest.csv"))
    missing_path, *kept_paths = [Path("explore", row["file"]) for row in expected_manifest]
    missing_path.unlink()
    modification_times = [path.stat().st_mtime_ns for path in kept_paths]

    run_command(
        *("styleflow", "explore", "inputs/top.png", "inputs/green-top.png", "-o", "explore"),
        *("-i", "blue jeans", "a pleated skirt", "--noise-seed", 5, "--steps", 3, "--overwrite"),
        *FLUX_ARGUMENTS,
    )

    assert read_table(Path("explore/manifest.csv")) == expected_manifest
    assert [path.stat().st_mtime_ns for path in kept_paths] == modification_times
    with Image.open(missing_path) as image:
        assert_matches_fixture(image, missing_path)

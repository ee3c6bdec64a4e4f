"""The klein run and its distillation, both written by c1a79f8, generate and resume."""

from pathlib import Path

import pytest

from styleflow import StyleFlow
from tests.release.test_trainer_files import ADAPTER_FILENAME, load_flat_weights
from tests.release.workspace import assert_matches_fixture, run_command


@pytest.mark.parametrize("name", ["klein", "distilled"])
def test_adapter_reproduces_released_image(workspace, name):
    pipeline = StyleFlow.load("klein-tiny", f"runs/{name}/{ADAPTER_FILENAME}", device="cpu")
    [image] = pipeline.generate("inputs/top.png", "Blue jeans")
    assert_matches_fixture(image, f"images/{name}-default.png")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("klein", ["data/plural.csv", "--steps", 3]),  # its table now gives other instructions
        ("distilled", ["distill", "runs/klein", "--steps", 2]),
    ],
)
def test_finished_run_continues_to_released_weights(workspace, name, arguments):
    path = Path("runs", name, ADAPTER_FILENAME)
    initial = load_flat_weights(path)
    run_command("trainer", *arguments, "-o", path.parent, "--resume", "--overwrite")
    expected = load_flat_weights(Path("runs", f"{name}-resumed", ADAPTER_FILENAME))
    assert (load_flat_weights(path) - expected).norm() < 0.01 * (expected - initial).norm()

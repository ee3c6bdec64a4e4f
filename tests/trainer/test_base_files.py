"""Training on a FLUX transformer that is a single quantized file."""

import pytest
import safetensors.torch
import torch

from tests.support import small_flux
from tests.support.processes import to_argv
from tests.trainer.helpers import read_log
from trainer.__main__ import main


def save_scaled_fp8(source, path):
    tensors = safetensors.torch.load_file(source)
    for key in [key for key in tensors if "blocks" in key and tensors[key].ndim == 2]:
        scale = tensors[key].abs().max() / 448
        tensors[key] = (tensors[key] / scale).to(torch.float8_e4m3fn)
        tensors[f"{key}_scale"] = scale
    safetensors.torch.save_file(tensors, path)


@pytest.mark.parametrize(
    ("save_base", "filename", "recipe"),
    [
        (small_flux.save_gguf, "flux.gguf", "default"),
        (small_flux.save_gguf, "flux.gguf", "24gb"),
        (small_flux.save_gguf, "flux.gguf", "16gb"),
        (save_scaled_fp8, "flux.safetensors", "24gb"),
    ],
)
def test_first_step_on_a_quantized_file_matches_the_unquantized_base(
    train_arguments, baseline_run, flux_directory, directory, save_base, filename, recipe
):
    save_base(next(flux_directory.glob("transformer/*.safetensors")), directory / filename)
    flags = "--model", directory / filename, "--components", flux_directory, "--recipe", recipe
    main(to_argv(*train_arguments, *flags, "-o", directory / "run", "--steps", 1))
    [actual], expected = read_log(directory / "run"), read_log(baseline_run)[0]
    assert actual["loss"] == pytest.approx(expected["loss"], rel=0.02)
    assert actual["grad_norm"] == pytest.approx(expected["grad_norm"], rel=0.05)

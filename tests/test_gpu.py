"""Tests that need a CUDA GPU."""

import dataclasses
import json

import pytest
import torch
from diffusers import FluxTransformer2DModel
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks.inputs import write_random_table
from benchmarks.random_flux import BenchmarkScale, save_flux
from benchmarks.subprocesses import run_module, run_trainer
from benchmarks.timing import time_interleaved
from styleflow import StyleFlow
from styleflow.config.adapter import Folding
from styleflow.models.base import Conditioning
from styleflow.models.flux1.family import Flux1Family
from styleflow.models.flux1.folding import fold_padding
from styleflow.runtime import devices
from tests.support.paths import OTHER_SEED_PATH, SEED_PATH
from tests.support.small_flux import TRANSFORMER, save_gguf
from tests.support.synthetic_data import max_pixel_diff

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


def test_mini_generates_the_same_image_on_gpu_and_cpu(mini_pipeline, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    [actual] = StyleFlow.load("mini", device="cuda").generate(SEED_PATH, "blue jeans")
    [expected] = mini_pipeline.generate(SEED_PATH, "blue jeans")
    assert max_pixel_diff(actual, expected) <= 2


@torch.no_grad()
def test_the_fused_attention_kernel_accepts_the_folding_bias_in_bf16():
    torch.manual_seed(0)
    transformer = FluxTransformer2DModel(**TRANSFORMER)
    family = Flux1Family("random", dict(transformer.config))
    latents, sigma = torch.randn(1, *family.spec.get_latent_shape((224, 224))), torch.tensor(0.5)
    text = fold_padding(torch.randn(512, 32), 20, torch.randn(32), Folding())
    conditioning = Conditioning(text, guidance=3.5)
    expected = family.predict_velocity(transformer, latents, sigma, conditioning)
    transformer.to("cuda", torch.bfloat16)
    latents = latents.to("cuda", torch.bfloat16)
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        actual = family.predict_velocity(transformer, latents, sigma, conditioning).cpu()
    assert (actual - expected).norm() < 0.1 * expected.norm()


def test_cuda_graphs_match_eager_execution(flux_directory, adapter_path):
    graphed = StyleFlow.load(flux_directory, adapter_path, device="cuda")
    eager = StyleFlow.load(flux_directory, adapter_path, device="cuda")
    assert graphed.generator.sampler.graph_runner is not None
    eager.generator.sampler.graph_runner = None
    cases = [
        (SEED_PATH, "a skirt", 1),
        (OTHER_SEED_PATH, "jeans", 1),  # new inputs with the captured shapes
        (SEED_PATH, "jeans", 2),  # new shapes
        (SEED_PATH, "shorts", 1),  # the first shapes again
    ]
    for noise_seed, (seed, instruction, count) in enumerate(cases):
        actual = graphed.generate(seed, instruction, noise_seed, count=count)[-1]
        expected = eager.generate(seed, instruction, noise_seed, count=count)[-1]
        assert max_pixel_diff(actual, expected) == 0


def test_klein_generates_the_same_image_on_gpu_and_cpu(
    klein_pipeline, klein_directory, monkeypatch
):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    pipelines = StyleFlow.load(klein_directory, device="cuda"), klein_pipeline
    actual, expected = (item.generate(SEED_PATH, "jeans", size=(96, 128))[0] for item in pipelines)
    assert max_pixel_diff(actual, expected) <= 2


def test_offloaded_gguf_matches_resident_gguf(flux_directory, adapter_path, directory, monkeypatch):
    path = directory / "flux.gguf"
    save_gguf(next(flux_directory.glob("transformer/*.safetensors")), path)
    resident = StyleFlow.load(path, adapter_path, components=str(flux_directory))
    monkeypatch.setattr(devices, "get_free_bytes", lambda _: 0)
    monkeypatch.setattr(devices, "RESERVED_BYTES", 0)
    offloaded = StyleFlow.load(path, adapter_path, components=str(flux_directory))
    actual, expected = (item.generate(SEED_PATH, "jeans")[0] for item in (offloaded, resident))
    assert max_pixel_diff(actual, expected) <= 2


def test_compiled_blocks_match_eager_execution(flux_directory, adapter_path):
    compiled = StyleFlow.load(flux_directory, adapter_path, compile=True)
    eager = StyleFlow.load(flux_directory, adapter_path, compile=False)
    [actual] = compiled.generate(SEED_PATH, "blue jeans")
    [expected] = eager.generate(SEED_PATH, "blue jeans")
    assert max_pixel_diff(actual, expected) <= 2


def require_gpu_memory(gigabytes):
    _, total_bytes = torch.cuda.mem_get_info()
    if total_bytes < gigabytes * 1e9:
        pytest.skip(f"the GPU has less than {gigabytes} GB")


@pytest.fixture(scope="module")
def full_size_flux_directory(shared_directory):
    scale = BenchmarkScale.detect()
    free_bytes, _ = torch.cuda.mem_get_info()
    if free_bytes < 30e9:  # initializing the weights on the CPU takes minutes
        scale = dataclasses.replace(scale, device=torch.device("cpu"))
    flux_directory = save_flux(scale.build_transformer(), shared_directory / "full size")
    torch.cuda.empty_cache()  # the trainer runs in another process
    return flux_directory


# The limit for `paper` is 48 GB minus 10 GB for the real text encoders, as these are minimal.
@pytest.mark.parametrize(
    ("recipe", "gigabytes"), [("16gb", 16), ("24gb", 24), ("default", 40), ("paper", 38)]
)
def test_each_recipe_trains_full_size_flux_within_its_memory_limit(
    recipe, gigabytes, full_size_flux_directory, directory
):
    require_gpu_memory(gigabytes)
    table = write_random_table(directory / "pairs.csv")
    options = {"recipe": recipe, "steps": 2, "checkpointing": "always"}
    log = run_trainer(table, options | {"model": full_size_flux_directory})
    assert 5e9 < log[-1]["peak_gpu_bytes"] < gigabytes * 1e9


def test_the_benchmark_measures_a_temporary_cuda_allocation():
    byte_count = 2**30
    functions = {"allocate": lambda: torch.empty(byte_count, dtype=torch.uint8, device="cuda").ndim}
    [timing] = time_interleaved("1 GiB", functions, rounds=1)
    assert timing.memory == pytest.approx(byte_count, rel=0.1)


def test_the_klein_suite_runs_at_full_size(directory):
    require_gpu_memory(48)
    flags = ["--suites", "klein", "--sides", 512, "--batches", 1, "--rounds", 1, "--no-compile"]
    run_module("evaluation", "speed", "-o", directory, *flags)
    report = json.loads((directory / "speed.json").read_bytes())
    assert [row["contender"] for row in report["timings"]] == ["optimized baseline", "StyleFlow"]


def test_the_sampling_suite_runs_full_size_flux(directory):
    require_gpu_memory(32)
    flags = ["--suites", "sampling", "--sides", 512, "--batches", 1, "--rounds", 1, "--no-compile"]
    run_module("evaluation", "speed", "-o", directory, *flags)
    report = json.loads((directory / "speed.json").read_bytes())
    assert report["machine"]["gpu"] == torch.cuda.get_device_name()
    rows = {row["contender"]: row for row in report["timings"]}
    assert list(rows) == ["reference", "optimized baseline", "exact", "fast", "draft", "distilled"]
    # A single-stream block concatenates 15,360 bf16 features for each of 1,536 tokens.
    assert rows["reference"]["memory"] > 15_360 * 2 * 1_536
    for row in rows.values():
        assert 0 < row["memory"] < 8e9  # activations only: the weights are 24 GB

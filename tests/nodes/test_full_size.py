"""The nodes on a full-size random FLUX, with ComfyUI's default precision and memory management."""

import shutil

import pytest
import torch

from benchmarks.comfyui import launch_if_installed
from benchmarks.random_flux import BenchmarkScale
from benchmarks.suites.nodes import install_models
from tests.support.graphs import OTHER_SEED_NAME, SEED_NAME, ProbeGraph, compute_relative_error
from tests.support.paths import REPOSITORY_ROOT

STRENGTH = 4  # so that the random adapter's effect is well above bf16's rounding error

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.get_device_properties(0).total_memory < 30e9,
    reason="there is no CUDA GPU of 30 GB",
)


@pytest.fixture(scope="module")
def create_graph(shared_directory):
    base_directory = shared_directory / "full-size comfyui"
    probe_nodes = REPOSITORY_ROOT / "tests" / "support" / "probe_nodes"
    shutil.copytree(probe_nodes, base_directory / "custom_nodes" / "probe")
    (base_directory / "input").mkdir()
    with launch_if_installed(base_directory) as server:
        if not server:
            pytest.skip("ComfyUI is in neither ~/.cache/styleflow/ComfyUI nor COMFYUI_DIR")
        torch.manual_seed(0)
        install_models(base_directory, BenchmarkScale.detect())
        torch.cuda.empty_cache()  # ComfyUI runs in another process
        yield lambda **loader_inputs: ProbeGraph(server, base_directory / "flux", **loader_inputs)


@pytest.fixture(scope="module")
def stock_latents(create_graph):
    """The bf16 results for SEED_NAME and OTHER_SEED_NAME."""
    return [
        create_graph().add_stock_adapter_sampling(name, (192, 256), STRENGTH).compute_tensor()
        for name in (SEED_NAME, OTHER_SEED_NAME)
    ]


@pytest.mark.parametrize("weight_dtype", ["default", "fp8_e4m3fn"])
def test_nodes_match_stock_nodes_in_repeated_runs(create_graph, stock_latents, weight_dtype):
    def sample_latent(seed_name):
        graph = create_graph(weight_dtype=weight_dtype).load_adapter(strength=STRENGTH)
        graph.concat_seed(seed_name, width=192, height=256).sample_latent("jeans", steps=4)
        latent = graph.compute_tensor()
        assert "StyleFlowEulerSampler-0" not in graph.execution.cached_node_ids
        return latent

    first, other, repeated = map(sample_latent, (SEED_NAME, OTHER_SEED_NAME, SEED_NAME))
    assert torch.equal(first, repeated)
    stock, other_stock = stock_latents
    # Quantization moves both results, so compare the effect of changing the seed.
    assert compute_relative_error(other_stock - stock, other - first) < 0.5

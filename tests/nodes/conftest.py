import functools
import os
import shutil

import pytest
import safetensors.torch
import torch

from benchmarks.comfyui import Graph, install_pack, launch_comfyui
from benchmarks.graphs import ADAPTER_NAME
from tests.support import small_flux, small_klein
from tests.support.graphs import KLEIN_ADAPTER_NAME, ProbeGraph
from tests.support.paths import COMFYUI_DIRECTORY, REPOSITORY_ROOT

SUPPORT_DIRECTORY = REPOSITORY_ROOT / "tests" / "support"


def install_custom_nodes(base_directory):
    install_pack(base_directory)
    custom_nodes = base_directory / "custom_nodes"
    shutil.copytree(SUPPORT_DIRECTORY / "probe_nodes", custom_nodes / "probe")
    if (gguf_pack := COMFYUI_DIRECTORY.with_name("ComfyUI-GGUF")).is_dir():
        shutil.copytree(gguf_pack, custom_nodes / "gguf", ignore=shutil.ignore_patterns(".git"))


def install_models(models_directory, flux_directory, adapter_path, authors_adapter_path):
    loras, diffusion_models = models_directory / "loras", models_directory / "diffusion_models"
    loras.mkdir(parents=True)
    diffusion_models.mkdir()
    shutil.copy(adapter_path, loras / ADAPTER_NAME)
    shutil.copy(authors_adapter_path, loras / "authors.safetensors")
    small_flux.save_lora(loras / "plain.safetensors", small_flux.create_random_lora(seed=7))
    state = safetensors.torch.load_file(next(flux_directory.glob("transformer/*.safetensors")))
    safetensors.torch.save_file(state, diffusion_models / "flux.safetensors")
    # fp32 values that fp8 represents exactly, so that every weight dtype gives the same model.
    rounded = {key: tensor.to(torch.float8_e4m3fn).float() for key, tensor in state.items()}
    safetensors.torch.save_file(rounded, diffusion_models / "rounded.safetensors")
    state["x_embedder.weight"] = torch.ones(128, 128)  # 128 input channels, as in FLUX.1 Depth
    safetensors.torch.save_file(state, diffusion_models / "depth.safetensors")


@pytest.fixture(scope="session")
def comfyui(shared_directory, flux_directory, adapter_path, authors_adapter_path):
    """A real ComfyUI server with the node pack, and without diffusers, peft or accelerate.

    Only an absent ComfyUI skips the tests. One that is present but does not start fails them.
    """
    if not COMFYUI_DIRECTORY:
        pytest.skip("ComfyUI is in neither ~/.cache/styleflow/ComfyUI nor COMFYUI_DIR")
    base_directory = shared_directory / "comfyui"
    install_custom_nodes(base_directory)
    install_models(base_directory / "models", flux_directory, adapter_path, authors_adapter_path)
    (base_directory / "input").mkdir()
    environment = os.environ | {"PYTHONPATH": str(SUPPORT_DIRECTORY / "minimal_environment")}
    flags = ["--cpu", "--preview-method", "latent2rgb"]
    with launch_comfyui(COMFYUI_DIRECTORY, base_directory, flags, environment) as server:
        yield server


@pytest.fixture(scope="session")
def node_schemas(comfyui):
    """The schema of each StyleFlow node, by its id."""
    schemas = comfyui.request_json("/object_info")
    return {node_id: schema for node_id, schema in schemas.items() if "StyleFlow" in node_id}


@pytest.fixture(scope="module")
def fast_segmentation(comfyui):
    def set_enabled(is_enabled):
        graph = Graph()
        graph.add_node("SetFastSegmentation", is_enabled=is_enabled)
        comfyui.run_graph(graph)

    set_enabled(True)
    yield
    set_enabled(False)


@pytest.fixture
def create_flux_graph(comfyui, flux_directory):
    """A factory of graphs that start by loading the tiny FLUX."""
    version = comfyui.request_json("/system_stats")["system"]["comfyui_version"]
    if version.startswith("0.3."):
        pytest.skip(f"ComfyUI {version} hard-codes FLUX's hidden size, so the tiny one cannot load")
    return functools.partial(ProbeGraph, comfyui, flux_directory)


@pytest.fixture
def flux_graph(create_flux_graph):
    """A graph with the tiny FLUX and its adapter loaded."""
    return create_flux_graph().load_adapter()


@pytest.fixture(scope="session")
def create_klein_graph(comfyui, klein_directory, klein_run):
    """A factory of graphs that start by loading the tiny klein."""
    version = comfyui.request_json("/system_stats")["system"]["comfyui_version"]
    if version.startswith("0.3."):
        pytest.skip(f"ComfyUI {version} has no FLUX.2 klein")
    models = comfyui.base_directory / "models"
    weights = small_klein.get_original_weights(klein_directory)
    safetensors.torch.save_file(weights, models / "diffusion_models" / "klein.safetensors")
    shutil.copy(klein_run / "styleflow.safetensors", models / "loras" / KLEIN_ADAPTER_NAME)
    return lambda: ProbeGraph(comfyui).load_klein(klein_directory)


@pytest.fixture
def klein_graph(create_klein_graph):
    return create_klein_graph()


@pytest.fixture
def mini_graph(comfyui):
    return ProbeGraph(comfyui).load_adapter("mini")

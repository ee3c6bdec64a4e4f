"""Released graphs and workflows in the real ComfyUI. See tests/release/README.md."""

import shutil

import pytest
from PIL import Image

from tests.release.tiny_models import save_tiny_flux
from tests.release.workspace import FIXTURES_DIRECTORY, assert_matches_fixture, read_json

RELEASED_NODES = read_json(FIXTURES_DIRECTORY / "interface" / "nodes.json")
GRAPH_PATHS = sorted((FIXTURES_DIRECTORY / "comfyui").glob("*.json"))
WORKFLOW_PATHS = sorted((FIXTURES_DIRECTORY / "workflows").glob("*.json"))
WIDGET_TYPES = ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")
# The choices of these inputs are files, which depend on the installation.
FILE_INPUTS = ("adapter", "image")


def describe_node(node_info):
    """Reduce an entry of /object_info to what saved graphs depend on."""
    inputs = []
    for section in ("required", "optional"):
        for name in node_info["input_order"].get(section, []):
            input_type, options = node_info["input"][section][name]
            entry = {"name": name, "type": input_type, "required": section == "required"}
            for key in ("default", "min", "max", "control_after_generate", "image_upload"):
                if key in options:
                    entry[key] = options[key]
            if input_type == "COMBO" and name not in FILE_INPUTS:
                entry["choices"] = options["options"]
            inputs.append(entry)
    return {"inputs": inputs, "outputs": node_info["output"]}


def list_widget_names(node):
    """The order of a workflow's `widgets_values`."""
    names = []
    for entry in node["inputs"]:
        if entry["type"] in WIDGET_TYPES:
            names.append(entry["name"])
        if entry.get("control_after_generate"):
            names.append("control_after_generate")
    return names


@pytest.fixture(scope="module")
def current_nodes(node_schemas):
    return {node_id: describe_node(schema) for node_id, schema in node_schemas.items()}


@pytest.fixture(scope="module")
def tiny_flux_directory(comfyui, tmp_path_factory):
    """Install the fixtures' models and inputs on the server, with the prefix `release-`."""
    flux_directory = save_tiny_flux(tmp_path_factory.mktemp("release-flux"))
    for source, destination in (("adapters", "models/loras"), ("inputs", "input")):
        for path in (FIXTURES_DIRECTORY / source).iterdir():
            shutil.copy(path, comfyui.base_directory / destination / f"release-{path.name}")
    shutil.copy(
        flux_directory / "transformer" / "diffusion_pytorch_model.safetensors",
        comfyui.base_directory / "models" / "diffusion_models" / "release-flux.safetensors",
    )
    return flux_directory


@pytest.mark.parametrize("path", GRAPH_PATHS, ids=lambda path: path.stem)
def test_graph_reproduces_released_image(comfyui, tiny_flux_directory, request, path):
    graph = read_json(path)
    if "UNETLoader-0" in graph:
        request.getfixturevalue("create_flux_graph")  # skips where ComfyUI loads no tiny FLUX
        graph["encoders"] = {
            "class_type": "LoadRandomEncoders",
            "inputs": {"directory": str(tiny_flux_directory)},
        }
    [saved] = comfyui.run_graph(graph).outputs["PreviewImage-0"]["images"]
    with Image.open(comfyui.base_directory / "temp" / saved["filename"]) as image:
        assert_matches_fixture(image, f"comfyui/{path.stem}.png")


@pytest.mark.parametrize("node_id", RELEASED_NODES)
def test_node_has_released_sockets(current_nodes, node_id):
    actual, expected = current_nodes[node_id], RELEASED_NODES[node_id]
    assert actual["outputs"][: len(expected["outputs"])] == expected["outputs"]

    actual_inputs = {entry["name"]: entry for entry in actual["inputs"]}
    for expected_input in expected["inputs"]:
        actual_input = actual_inputs.pop(expected_input["name"])
        assert actual_input["type"] == expected_input["type"]
        assert actual_input["required"] <= expected_input["required"]
        assert set(actual_input.get("choices", [])) >= set(expected_input.get("choices", []))
    # Saved graphs have no value for an input that was added later.
    assert [name for name, entry in actual_inputs.items() if entry["required"]] == []


@pytest.mark.parametrize("path", WORKFLOW_PATHS, ids=lambda path: path.stem)
def test_released_workflow_matches_nodes(comfyui, current_nodes, path):
    for saved_node in read_json(path)["nodes"]:
        node_id = saved_node["type"]
        if node_id in ("Note", "MarkdownNote"):  # these exist only in the frontend
            continue
        if node_id not in RELEASED_NODES:
            assert node_id in comfyui.request_json(f"/object_info/{node_id}")
            continue
        node = current_nodes[node_id]
        inputs = {entry["name"]: entry for entry in node["inputs"]}
        for socket in saved_node["inputs"]:
            if socket.get("link") is not None:
                assert inputs[socket["name"]]["type"] == socket["type"]
        saved_outputs = [socket["type"] for socket in saved_node["outputs"]]
        assert node["outputs"][: len(saved_outputs)] == saved_outputs

        # Widget values are saved by position, so a new widget may only be appended.
        widget_names = list_widget_names(RELEASED_NODES[node_id])
        assert list_widget_names(node)[: len(widget_names)] == widget_names
        for name, value in zip(widget_names, saved_node["widgets_values"], strict=False):
            widget = inputs.get(name, {})
            assert value in widget.get("choices", [value])
            assert widget.get("min", value) <= value <= widget.get("max", value)

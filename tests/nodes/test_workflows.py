"""The shipped workflows, in ComfyUI's real frontend."""

import itertools
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from styleflow.config.klein import FINISH_TEMPLATE, MATCH_TEMPLATE
from styleflow.images.segmentation import segment_garment
from tests.support.frontend import (
    WINDOW_SIZE,
    WORKFLOWS,
    get_path,
    open_page,
    open_workflow,
    read_workflow_nodes,
    run_workflow,
    set_widgets,
)
from tests.support.synthetic_data import max_pixel_diff

FLUX_WORKFLOW_NAMES = [name for name in WORKFLOWS if "FLUX" in name]
KLEIN_WORKFLOW_NAMES = [name for name in WORKFLOWS if "klein" in name]
MINI_WORKFLOW_NAMES = [name for name in WORKFLOWS if "FLUX" not in name and "klein" not in name]

# Each node's [left, top, right, bottom] on the canvas, including its 30 px title bar.
NODE_BOXES_SCRIPT = """app.graph.nodes.map(({pos, size, flags}) =>
    [pos[0], pos[1] - 30, pos[0] + size[0], pos[1] + (flags.collapsed ? 0 : size[1])].map(
        (value, index) => (value + app.canvas.ds.offset[index % 2]) * app.canvas.ds.scale))"""


@pytest.fixture(scope="module")
def page(comfyui, browser):
    with open_page(browser, comfyui) as page:
        yield page


def save_screenshot(page, name):
    if output_directory := os.environ.get("STYLEFLOW_SCREENSHOTS"):
        page.wait_for_timeout(1500)
        page.screenshot(path=Path(output_directory) / f"{name}.png")


def boxes_overlap(first, second):
    return all(first[axis] < second[axis + 2] and second[axis] < first[axis + 2] for axis in (0, 1))


def assert_is_legible(page):
    boxes = page.evaluate(NODE_BOXES_SCRIPT)
    for first, second in itertools.combinations(boxes, 2):
        assert not boxes_overlap(first, second)
    assert np.min(boxes) >= 0
    assert (np.max(boxes, axis=0)[2:] <= list(WINDOW_SIZE.values())).all()
    assert page.evaluate("app.canvas.ds.scale") >= 0.85
    assert page.evaluate("app.graph.groups.length") >= 2


@pytest.mark.parametrize("name", MINI_WORKFLOW_NAMES)
def test_mini_workflow_shows_its_example_and_runs(page, comfyui, name):
    open_workflow(page, name)
    page.wait_for_function(
        """app.graph.nodes.filter(node => node.type == "StyleFlowLoadGarment")
            .every(node => node.imgs?.[0].naturalWidth)"""
    )
    set_widgets(page, looks=1, variants=1, steps=4)
    outputs = run_workflow(page, comfyui).outputs.values()
    files = [file for output in outputs for file in output.get("images", output.get("boards", []))]
    [path] = [get_path(comfyui, file) for file in files if file["type"] == "output"]
    garment_mask, _ = segment_garment(np.asarray(Image.open(path), np.float32), threshold=20)
    assert 0.02 < garment_mask.mean() < 0.7
    save_screenshot(page, name)
    assert_is_legible(page)


@pytest.mark.parametrize("name", FLUX_WORKFLOW_NAMES + KLEIN_WORKFLOW_NAMES)
def test_flux_workflow_has_no_missing_node(page, comfyui, name):
    open_workflow(page, name)
    save_screenshot(page, name)
    assert_is_legible(page)
    schemas = comfyui.request_json("/object_info")
    graph = page.evaluate("app.graphToPrompt().then(prompt => prompt.output)")
    assert len(graph) == len(read_workflow_nodes(name)) - 1  # the note is not executed
    for node in graph.values():
        assert schemas[node["class_type"]]["input"]["required"].keys() <= node["inputs"].keys()
        assert bool(node["inputs"].get("prompt_template")) <= ("Finish" in name)
        if "stock" in name:
            assert "StyleFlow" not in node["class_type"]


@pytest.mark.parametrize("name", KLEIN_WORKFLOW_NAMES)
def test_klein_workflow_runs_on_the_small_klein(page, klein_graph, klein_pipeline, name):
    open_workflow(page, name)
    nodes = page.evaluate("app.graphToPrompt().then(prompt => prompt.output)")
    small_models = {"model": klein_graph.model, "clip": klein_graph.clip, "vae": klein_graph.vae}
    stock_types = ("UNETLoader", "CLIPLoader", "VAELoader", "SaveImage", "PreviewImage")
    klein_graph.update({k: n for k, n in nodes.items() if n["class_type"] not in stock_types})
    [save_node] = [node for node in nodes.values() if node["class_type"] == "SaveImage"]
    output_link = save_node["inputs"]["images"]
    sampler_inputs = nodes[nodes[output_link[0]]["inputs"]["samples"][0]]["inputs"]
    seed_inputs = nodes[sampler_inputs["model"][0]]["inputs"]
    nodes[seed_inputs["model"][0]]["inputs"].update(small_models)
    seed_inputs.update(width=96, height=128)

    [actual] = klein_graph.compute_images(output_link)
    [reference] = klein_graph.compute_images(seed_inputs["image"])
    template = FINISH_TEMPLATE if "Finish" in name else MATCH_TEMPLATE
    options = {"size": (96, 128), "prompt_template": template}
    options["reference_size"] = seed_inputs["reference_size"] or None
    [expected] = klein_pipeline.generate(reference, "blue wide-leg jeans", **options)
    assert max_pixel_diff(actual, expected) <= 1


@pytest.mark.parametrize("name", FLUX_WORKFLOW_NAMES + KLEIN_WORKFLOW_NAMES)
def test_workflow_lists_a_download_for_each_model_file(name):
    directories = {"UNETLoader": "diffusion_models", "VAELoader": "vae"}
    directories |= dict.fromkeys(("CLIPLoader", "DualCLIPLoader"), "text_encoders")
    note, *nodes = read_workflow_nodes(name)
    loaders = [node for node in nodes if node["type"] in directories]
    assert len(loaders) == 3
    for node in loaders:
        downloads = node["properties"]["models"]
        filenames = [value for value in node["widgets_values"] if value.endswith(".safetensors")]
        assert [download["name"] for download in downloads] == filenames
        for download in downloads:
            assert download["directory"] == directories[node["type"]]
            assert download["url"].endswith(f"/{download['name']}")
            assert download["url"] in note["widgets_values"][0]
            assert "flux2-dev" not in download["url"]  # its licence is non-commercial


def test_template_browser_lists_workflows_with_distinct_thumbnails(comfyui):
    assert sorted(comfyui.request_json("/workflow_templates")["styleflow-0.1"]) == sorted(WORKFLOWS)
    thumbnails = {path.with_suffix(".jpg").read_bytes() for path in WORKFLOWS.values()}
    assert len(thumbnails) == len(WORKFLOWS)

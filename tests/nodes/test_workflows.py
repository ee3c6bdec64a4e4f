"""The shipped workflows, in ComfyUI's real frontend."""

import itertools
import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from styleflow.config.klein import FINISH_TEMPLATE, MATCH_TEMPLATE
from styleflow.images.segmentation import segment_garment
from tests.support.paths import REPOSITORY_ROOT
from tests.support.synthetic_data import max_pixel_diff

WORKFLOWS = {path.stem: path for path in sorted(REPOSITORY_ROOT.glob("workflows/*.json"))}
FLUX_WORKFLOW_NAMES = [name for name in WORKFLOWS if "FLUX" in name]
KLEIN_WORKFLOW_NAMES = [name for name in WORKFLOWS if "klein" in name]
MINI_WORKFLOW_NAMES = [name for name in WORKFLOWS if "FLUX" not in name and "klein" not in name]

WINDOW_SIZE = {"width": 1600, "height": 950}
# Each node's [left, top, right, bottom] on the canvas, including its 30 px title bar.
NODE_BOXES_SCRIPT = """app.graph.nodes.map(({pos, size, flags}) =>
    [pos[0], pos[1] - 30, pos[0] + size[0], pos[1] + (flags.collapsed ? 0 : size[1])].map(
        (value, index) => (value + app.canvas.ds.offset[index % 2]) * app.canvas.ds.scale))"""


@pytest.fixture(scope="module")
def page(comfyui, browser):
    settings = {
        "Comfy.TutorialCompleted": True,
        "Comfy.Minimap.Visible": False,
        "LiteGraph.Canvas.MaximumFps": 2,
    }
    comfyui.request_json("/settings", settings)
    page = browser.new_page(viewport=WINDOW_SIZE)
    page.goto(comfyui.url)
    page.wait_for_function(
        "!!window.LiteGraph?.registered_node_types.StyleFlowLoader", timeout=120_000
    )
    page.wait_for_selector("#comfy-file-input", state="attached")
    yield page
    page.close()


def read_workflow_nodes(name):
    return json.loads(WORKFLOWS[name].read_bytes())["nodes"]


def open_workflow(page, name):
    """Load the file as File > Open does, and wait until its note is in the graph."""
    page.keyboard.press("Escape")
    page.set_input_files("#comfy-file-input", WORKFLOWS[name])
    note = read_workflow_nodes(name)[0]["widgets_values"][0]
    page.wait_for_function("note => app.graph.nodes[0]?.widgets?.[0].value == note", arg=note)


def limit_to_one_look(page):
    """Each further look of an Outfit node takes half a minute on one core."""
    page.evaluate(
        """app.graph.nodes.flatMap(node => node.widgets ?? [])
            .filter(widget => widget.name == "looks").forEach(widget => widget.value = 1)"""
    )


def save_screenshot(page, name):
    if output_directory := os.environ.get("STYLEFLOW_SCREENSHOTS"):
        page.wait_for_timeout(1500)
        page.screenshot(path=Path(output_directory) / f"{name}.png")


def is_queue_response(response):
    return response.url.endswith("/prompt") and response.request.method == "POST"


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
def test_mini_workflow_runs(page, comfyui, name):
    open_workflow(page, name)
    limit_to_one_look(page)
    with page.expect_response(is_queue_response) as response_info:
        page.get_by_test_id("queue-button").get_by_text("Run").click()
    response = response_info.value.json()
    assert not response["node_errors"]
    outputs = comfyui.wait_for_result(response["prompt_id"]).outputs.values()
    files = [file for output in outputs for file in output.get("images", [])]
    file = max(files, key=lambda file: file["type"] == "output")  # a saved image, if there is one
    image = Image.open(comfyui.base_directory / file["type"] / file["subfolder"] / file["filename"])
    garment_mask, _ = segment_garment(np.asarray(image, np.float32), threshold=20)
    assert 0.02 < garment_mask.mean() < 0.7
    save_screenshot(page, name)
    assert_is_legible(page)


def test_outfit_workflow_needs_no_mask_and_saves_a_pdf(page, comfyui):
    open_workflow(page, "2 Outfit from a photo")
    limit_to_one_look(page)
    nodes = page.evaluate("app.graphToPrompt().then(prompt => prompt.output)")
    [outfit] = [node for node in nodes.values() if node["class_type"] == "StyleFlowOutfit"]
    assert "mask" not in outfit["inputs"]  # the background removal is bypassed
    comfyui.run_graph(nodes)
    [pdf] = comfyui.base_directory.glob("output/styleflow/outfit/*/looks.pdf")
    assert pdf.read_bytes().count(b"/Type/Page/") == 1
    assert len(list(pdf.parent.glob("look-1_*.png"))) == 4  # a bottom, a jacket, shoes and a bag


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
    [expected] = klein_pipeline.generate(reference, "blue wide-leg jeans", **options)
    assert max_pixel_diff(actual, expected) <= 1


@pytest.mark.parametrize("name", KLEIN_WORKFLOW_NAMES)
def test_klein_workflow_lists_a_download_for_each_model_file(name):
    directories = {"UNETLoader": "diffusion_models", "CLIPLoader": "text_encoders"}
    directories["VAELoader"] = "vae"
    loaders = [node for node in read_workflow_nodes(name) if node["type"] in directories]
    assert len(loaders) == 3
    for node in loaders:
        [download], filename = node["properties"]["models"], node["widgets_values"][0]
        assert (download["name"], download["directory"]) == (filename, directories[node["type"]])
        assert download["url"].startswith("https://huggingface.co/")
        assert download["url"].endswith(f"/{filename}")


def test_template_browser_lists_workflows_with_thumbnails(comfyui):
    assert sorted(comfyui.request_json("/workflow_templates")["styleflow-0.1"]) == sorted(WORKFLOWS)
    assert all(path.with_suffix(".jpg").is_file() for path in WORKFLOWS.values())

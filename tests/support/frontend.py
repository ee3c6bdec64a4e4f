"""Drive ComfyUI's real frontend with Playwright."""

import json

from tests.support.paths import REPOSITORY_ROOT

WORKFLOWS = {path.stem: path for path in sorted(REPOSITORY_ROOT.glob("workflows/*.json"))}
WINDOW_SIZE = {"width": 1600, "height": 950}
TIMEOUT_MS = 120_000


def open_page(browser, comfyui):
    settings = {
        "Comfy.TutorialCompleted": True,
        "Comfy.Minimap.Visible": False,
        "Comfy.VueNodes.Enabled": False,
        "LiteGraph.Canvas.MaximumFps": 2,
    }
    comfyui.request_json("/settings", settings)
    page = browser.new_page(viewport=WINDOW_SIZE, reduced_motion="reduce")
    page.set_default_timeout(TIMEOUT_MS)
    load_frontend(page, comfyui)
    return page


def load_frontend(page, comfyui):
    page.goto(comfyui.url)
    # Without a GPU, the animations take more processor time than the graphs do.
    rules = "animation-duration: 1ms !important; animation-iteration-count: 1 !important"
    page.add_style_tag(content=f"* {{ {rules}; transition-duration: 1ms !important }}")
    page.wait_for_function("!!window.app?.extensionManager?.workflow.activeWorkflow", polling=200)


def read_workflow_nodes(name):
    return json.loads(WORKFLOWS[name].read_bytes())["nodes"]


def open_file(page, path):
    """Load a workflow or a PNG as File > Open does."""
    page.keyboard.press("Escape")
    page.evaluate("window.previousNodes = new WeakSet(app.graph.nodes)")
    page.set_input_files("#comfy-file-input", path)
    page.wait_for_function(
        """name => app.graph.nodes.length && !previousNodes.has(app.graph.nodes[0])
            && app.extensionManager.workflow.activeWorkflow.filename.startsWith(name)""",
        arg=path.stem,
    )


def open_workflow(page, name):
    open_file(page, WORKFLOWS[name])


def set_widgets(page, **values):
    """Set the widgets with these names, on every node."""
    page.evaluate(
        """values => app.graph.nodes.flatMap(node => node.widgets ?? [])
            .filter(widget => widget.name in values && widget.type != "button")
            .forEach(widget => widget.value = values[widget.name])""",
        values,
    )


def run_action(page, comfyui, action):
    """Call `action`, which queues a graph, and return that graph's result."""
    with page.expect_response(
        lambda response: response.url.endswith("/prompt") and response.request.method == "POST"
    ) as response_info:
        action()
    response = response_info.value.json()
    assert not response["node_errors"]
    return comfyui.wait_for_result(response["prompt_id"])


def run_workflow(page, comfyui):
    return run_action(page, comfyui, page.get_by_test_id("queue-button").get_by_text("Run").click)


def get_path(comfyui, file):
    """`file` is an entry of a node's outputs in the history."""
    return comfyui.base_directory / file["type"] / file["subfolder"] / file["filename"]

"""The frontend extension, driven by clicks in both of ComfyUI's node renderers."""

import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader

from styleflow import StyleFlowError
from styleflow.metadata.instruction import read_stored_instruction
from tests.support import frontend
from tests.support.frontend import get_path, open_file, open_workflow, set_widgets
from tests.support.paths import EXAMPLES_DIRECTORY
from tests.support.synthetic_data import max_pixel_diff

pytestmark = pytest.mark.usefixtures("fast_segmentation")
MARKUP_NAME = "<b>skirt; a; b.png"
PAINTED_LAYER_COUNT_SCRIPT = """layers => layers.filter(layer =>
    layer.getContext("2d")?.getImageData(0, 0, layer.width, layer.height).data.some(x => x)
).length"""
expect.set_options(timeout=frontend.TIMEOUT_MS // 2)


@pytest.fixture(scope="module")
def shared_page(comfyui, browser):
    with frontend.open_page(browser, comfyui) as page:
        yield page


@pytest.fixture
def page(shared_page, request):
    """The parameter selects the Vue renderer."""
    is_vue = getattr(request, "param", "canvas") == "vue"
    shared_page.evaluate(
        "x => app.extensionManager.setting.set('Comfy.VueNodes.Enabled', x)", is_vue
    )
    errors = []
    shared_page.on("pageerror", lambda error: errors.append(error.stack))
    yield shared_page
    assert not [error for error in errors if "/extensions/" in error]


class Editor:
    def __init__(self, page, comfyui, **widgets):
        self.page, self.comfyui = page, comfyui
        open_workflow(page, "2 Style a look")
        defaults = {"image": "examples/capsule/blue-sweater.png", "steps": 2, "name": "editor"}
        set_widgets(page, **defaults | widgets)
        self.pdf_link = page.get_by_role("link", name="Open PDF")

    def get_tile(self, look_number, index):
        return (
            self.page.get_by_role("group", name=f"Look {look_number}")
            .locator(".sf-tile")
            .nth(index)
        )

    def get_image_url(self, look_number, index):
        return self.get_tile(look_number, index).locator("img").get_attribute("src")

    def select_tile(self, look_number, index):
        self.get_tile(look_number, index).locator(".sf-select").click()

    def run(self, action=None):
        """Return the Outfit node's outputs, once the editor shows them."""
        if action:
            result = frontend.run_action(self.page, self.comfyui, action)
        else:
            result = frontend.run_workflow(self.page, self.comfyui)
        self.page.wait_for_function("!app.runningNodeId", polling=100)
        expect(self.pdf_link).to_be_visible()
        [outputs] = result.outputs.values()
        return outputs

    def undo(self):
        """ComfyUI handles a key in the next frame. A release before that records a new state."""
        tracker = "app.extensionManager.workflow.activeWorkflow.changeTracker"
        redo_count = self.page.evaluate(f"{tracker}.redoQueue.length")
        for key in ("Control", "z"):
            self.page.keyboard.down(key)
        self.page.wait_for_function(
            f"{tracker}.redoQueue.length == {redo_count + 1} && !{tracker}._restoringState"
        )
        for key in ("z", "Control"):
            self.page.keyboard.up(key)

    def submit_text(self, name, text):
        field = self.page.locator(".sf-inspector").get_by_label(name, exact=True)
        field.fill(text)
        return self.run(lambda: field.press("Enter"))

    def upload_file(self, button_name, name, source_path):
        with self.page.expect_file_chooser() as chooser_info:
            self.page.get_by_role("button", name=button_name).click()
        file = {"name": name, "mimeType": "image/png", "buffer": source_path.read_bytes()}
        return self.run(lambda: chooser_info.value.set_files(file))


def read_looks(outputs):
    return json.loads(outputs["state"][0])["looks"]


@pytest.mark.parametrize("page", ["canvas", "vue"], indirect=True)
def test_look_is_styled_by_clicks(page, comfyui):
    editor = Editor(page, comfyui, looks=2, pieces="jeans")
    editor.run()
    first_url, other_url = editor.get_image_url(1, 1), editor.get_image_url(2, 1)
    editor.run(editor.get_tile(1, 1).get_by_label("Generate again").click)
    assert editor.get_image_url(1, 1) != first_url
    editor.run(editor.get_tile(1, 1).get_by_label("Previous attempt").click)
    assert (editor.get_image_url(1, 1), editor.get_image_url(2, 1)) == (first_url, other_url)

    editor.select_tile(2, 1)
    editor.upload_file(
        "Upload a photo", MARKUP_NAME, EXAMPLES_DIRECTORY / "catalog/navy-midi-skirt.jpg"
    )
    expect(editor.get_tile(2, 1)).to_contain_text("<b>skirt")
    editor.select_tile(1, 1)
    assert read_looks(editor.submit_text("Colour", "red"))[0][1]["colour"] == "red"
    assert editor.get_image_url(1, 1) != first_url

    editor.run(page.get_by_label("Export look 2").click)
    with page.context.expect_event("request", lambda x: "looks.pdf" in x.url) as request_info:
        editor.pdf_link.click()
    [pdf_page] = PdfReader(io.BytesIO(page.request.get(request_info.value.url).body())).pages
    assert "Jeans in red" in pdf_page.extract_text()

    page.bring_to_front()
    editor.undo()
    expect(page.get_by_label("Export look 2")).to_be_checked()
    editor.undo()
    expect(editor.get_tile(1, 1).locator("img")).to_have_attribute("src", first_url)
    expect(editor.pdf_link).to_be_hidden()  # the saved PDF still has the red jeans


def test_pieces_are_added_replaced_and_removed(page, comfyui):
    editor = Editor(page, comfyui, looks=2, pieces="jeans", catalog="examples/catalog")
    editor.run()
    editor.select_tile(1, 1)
    image_url = editor.get_image_url(1, 1)
    editor.submit_text("Colour", "purpel")
    expect(page.locator(".sf-inspector")).to_contain_text("such as purple")
    assert editor.get_image_url(1, 1) == image_url
    page.get_by_label("In all looks").check()
    looks = read_looks(editor.run(page.locator(".sf-product").first.click))
    assert looks[0][1]["product"] == looks[1][1]["product"]

    page.get_by_title("Add a piece").first.click()
    assert list(map(len, read_looks(editor.submit_text("Words", "a blazr")))) == [3, 2]
    expect(page.locator(".sf-inspector")).to_contain_text("blazer")  # the error's suggestion
    editor.upload_file("Upload a photo", "deleted.png", EXAMPLES_DIRECTORY / "picks/jeans.png")
    (comfyui.base_directory / "input" / "deleted.png").unlink()
    editor.run()
    expect(editor.get_tile(1, 2)).to_contain_text("Missing")
    expect(page.locator(".sf-tile img")).to_have_count(4)
    assert read_looks(editor.run(page.get_by_role("button", name="Remove").click)) == looks

    set_widgets(page, title="週末")
    with pytest.raises(StyleFlowError, match="cannot draw"):
        editor.run()
    expect(editor.pdf_link).to_be_hidden()


def test_saved_board_restores_a_redone_piece(page, comfyui, tmp_path):
    editor = Editor(page, comfyui, looks=1, pieces="jeans", redo="1:jeans", name="restored")
    board_path = get_path(comfyui, editor.run()["boards"][0])
    expect(editor.get_tile(1, 1)).to_contain_text("2/2")
    saved_path = shutil.copy(board_path, tmp_path / "saved.png")
    shutil.rmtree(board_path.parent)
    open_file(page, saved_path)
    assert read_looks(editor.run())[0][1]["attempt"] == 1
    assert max_pixel_diff(Image.open(board_path), Image.open(saved_path)) == 0


def test_result_is_picked_and_painted(page, comfyui):
    (comfyui.base_directory / "input/unreadable").mkdir()
    (comfyui.base_directory / "input/unreadable/truncated.jpg").write_bytes(b"\xff\xd8")
    open_workflow(page, "3 Explore, pick and paint")
    set_widgets(page, instructions="a red skirt", variants=1, steps=2, seed_folder="unreadable")
    frontend.run_workflow(page, comfyui)
    expect(page.locator(".sf-notes p", has_text="truncated.jpg")).to_be_visible()
    page.locator(".sf-result").click()
    expect(page.get_by_text("Instruction: a red skirt")).to_be_visible()
    page.mouse.click(900, 460, button="right")
    page.get_by_role("menuitem", name="Open in MaskEditor").click()
    dialog = page.locator(".mask-editor-dialog")
    expect(dialog).to_contain_text("100%")  # the zoom level, once the image is loaded
    for _ in range(30):  # the brush ignores strokes until it is initialized
        page.mouse.move(700, 750)
        page.mouse.down()
        page.mouse.move(800, 750, steps=3)
        page.mouse.up()
        if dialog.locator("canvas").evaluate_all(PAINTED_LAYER_COUNT_SCRIPT) > 1:
            break
    dialog.get_by_text("Save").click()
    expect(dialog).to_be_hidden()

    outputs = frontend.run_workflow(page, comfyui).outputs.values()
    paths = [get_path(comfyui, file) for output in outputs for file in output.get("images", [])]
    [redrawn_path] = [path for path in paths if "redrawn" in path.name]
    [pick_path] = comfyui.base_directory.glob("input/picks/*red-skirt*")
    is_changed = np.asarray(Image.open(redrawn_path)) != np.asarray(Image.open(pick_path))
    assert is_changed.any()
    assert not is_changed[: len(is_changed) // 2].any()
    assert read_stored_instruction(redrawn_path) == "a red skirt"


@pytest.mark.parametrize("page", ["vue"], indirect=True)
def test_note_describes_only_the_latest_run(page, comfyui):
    open_workflow(page, "1 Quick start")
    for text, note_count in (("a skirt in #BE232A", 1), ("jeans", 0), ("a skirt in #BE232A", 1)):
        page.evaluate("text => app.graph.nodes[4].widgets[0].value = text", text)
        set_widgets(page, steps=1)
        frontend.run_workflow(page, comfyui)
        expect(page.locator(".sf-notes p", has_text="red")).to_have_count(note_count)


def test_output_pick_is_not_reported_as_missing(page, comfyui, tmp_path):
    shutil.copy(EXAMPLES_DIRECTORY / "picks/jeans.png", comfyui.base_directory / "output/old.png")
    text = frontend.WORKFLOWS["1 Quick start"].read_text(encoding="utf-8")
    path = tmp_path / "output pick.json"
    path.write_text(text.replace("examples/capsule/blue-sweater.png", "old.png [output]"), "utf-8")
    open_file(page, path)
    page.wait_for_function("app.graph.nodes[1].imgs?.[0].naturalWidth")
    assert page.evaluate("app.graph.nodes[1].widgets[0].value") == "picks/old.png"
    assert not page.evaluate("app.graph.nodes[1].has_errors")

"""Load Garment, and its mask in Seed Latent Concat."""

import numpy as np
import pillow_heif
import pytest
import torch
from PIL import Image

from styleflow import StyleFlowError
from tests.support.graphs import SEED_NAME, ProbeGraph
from tests.support.paths import SEED_PATH

BLUE, RED = (0, 0, 255), (255, 0, 0)


def save_input(comfyui, name, image):
    path = comfyui.base_directory / "input" / name
    path.parent.mkdir(exist_ok=True)
    image.save(path)
    return name


def draw_rectangle(inside, outside, box=(20, 20, 44, 70), scale=1):
    image = Image.new("RGBA", (64 * scale, 96 * scale), outside)
    image.paste(inside, [coordinate * scale for coordinate in box])
    return image


def assert_shows_only_blue_garment(seed_image):
    pixels = np.asarray(seed_image)
    assert seed_image.getpixel((32, 48)) == BLUE
    assert pixels[..., 2].min() > 200  # blue or white, and no red


@pytest.fixture
def transparent_image_name(comfyui):
    """An opaque blue rectangle on fully transparent red."""
    return save_input(comfyui, "transparent.png", draw_rectangle((*BLUE, 255), (*RED, 0)))


@pytest.mark.parametrize(
    ("name", "box", "scale"),
    [
        ("clipspace/clipspace-painted-masked-1.png", (0, 20, 64, 96), 1),  # touches the border
        ("clipspace-mask-2.png", (20, 20, 44, 70), 32),  # downscaled while it is loaded
        ("renamed.png", (20, 20, 44, 70), 1),
    ],
)
def test_garment_painted_in_mask_editor_is_cut_out(comfyui, flux_graph, name, box, scale):
    save_input(comfyui, name, draw_rectangle((*BLUE, 0), (*RED, 255), box, scale))
    flux_graph.concat_seed(f"{name} [input]", invert_mask=True)
    assert_shows_only_blue_garment(*flux_graph.compute_images(flux_graph.seed_preview))


@pytest.mark.parametrize("invert_mask", [False, True])
def test_mask_of_zeros_and_ones_is_applied(comfyui, flux_graph, invert_mask):
    save_input(comfyui, "opaque.png", draw_rectangle((*BLUE, 255), (*RED, 255)))
    colours = [(1, 1, 1, 255), (0, 0, 0, 255)]
    mask = draw_rectangle(*(reversed(colours) if invert_mask else colours))
    mask_link = flux_graph.load_mask(save_input(comfyui, f"labels-{invert_mask}.png", mask))
    image_link = flux_graph.load_garment("opaque.png")[0]
    flux_graph.concat_seed(image=image_link, mask=mask_link, invert_mask=invert_mask)
    assert_shows_only_blue_garment(*flux_graph.compute_images(flux_graph.seed_preview))


def test_file_name_can_be_linked(comfyui):
    graph = ProbeGraph(comfyui)
    expected = graph.compute_tensor(graph.load_garment(SEED_NAME)[0])
    graph = ProbeGraph(comfyui)
    name_link = graph.add_node("GetFileName", name=SEED_NAME)[0]
    log_offset = len(comfyui.read_log())
    assert torch.equal(graph.compute_tensor(graph.load_garment(name_link)[0]), expected)
    assert "NoneType" not in comfyui.read_log()[log_offset:]


def test_options_include_subdirectories_and_exclude_hidden_files(comfyui):
    for name in ("._top.png", "tops/top.png", ".thumbnails/top.png"):
        save_input(comfyui, name, Image.new("RGB", (8, 8)))
    schema = comfyui.request_json("/object_info/StyleFlowLoadGarment")["StyleFlowLoadGarment"]
    options = schema["input"]["required"]["image"][1]["options"]
    assert "tops/top.png" in options
    assert not [name for name in options if name.startswith(".")]


def test_load_garment_sets_transparent_pixels_to_white(comfyui, transparent_image_name):
    graph = ProbeGraph(comfyui)
    pixels = graph.compute_tensor(graph.load_garment(transparent_image_name)[0])
    assert pixels[0, 0, 0].tolist() == [1, 1, 1]


def test_load_image_mask_needs_invert_mask(create_flux_graph, flux_graph, transparent_image_name):
    graph = create_flux_graph().load_adapter()
    image, background_mask, _ = graph.add_node("LoadImage", image=transparent_image_name)
    with pytest.raises(StyleFlowError, match="[Ii]nvert the mask"):
        graph.concat_seed(image=image, mask=background_mask).compute_tensor()
    graph["StyleFlowSeedLatentConcat-0"]["inputs"]["invert_mask"] = True
    flux_graph.concat_seed(transparent_image_name)
    expected = flux_graph.compute_tensor(flux_graph.seed_preview)
    assert torch.equal(graph.compute_tensor(graph.seed_preview), expected)


def test_heic_without_plugin_names_the_package(comfyui):
    heif_file = pillow_heif.from_pillow(Image.open(SEED_PATH))
    heif_file.save(comfyui.base_directory / "input" / "phone.heic")
    graph = ProbeGraph(comfyui)
    with pytest.raises(StyleFlowError, match="Install the pillow-heif"):
        graph.compute_tensor(graph.load_garment("phone.heic")[0])


def test_linked_instruction_is_typed_or_stored_and_never_empty(comfyui):
    def read_instruction(**inputs):
        graph = ProbeGraph(comfyui)
        link = graph.add_node("StyleFlowLoadGarment", image=SEED_NAME, **inputs)[2]
        graph.add_node("PreviewAny", source=link)
        return comfyui.run_graph(graph).outputs["PreviewAny-0"]["text"][0]

    assert read_instruction(description="a coat") == "a coat"
    with pytest.raises(StyleFlowError, match="stores no instruction"):
        read_instruction(original="examples/picks/jeans.png")  # only for Mask Editor's copies

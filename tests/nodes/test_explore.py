"""The Explore node."""

import json

import pytest
import safetensors.torch
import torch
from PIL import Image

from benchmarks.graphs import SAMPLER_INPUTS
from styleflow import StyleFlowError
from styleflow.metadata.png import read_metadata
from tests.support.graphs import OTHER_SEED_NAME
from tests.support.paths import EXAMPLES_DIRECTORY
from tests.support.synthetic_data import max_pixel_diff

DEFAULT_INPUTS = SAMPLER_INPUTS | {
    "instructions": "jeans\n\n../a skirt",
    "seed_folder": "",
    "variants": 2,
    "name": "grid",
    "width": 0,
    "height": 0,
}


def add_explore(graph, **inputs):
    links = {"model": graph.model, "clip": graph.clip, "vae": graph.vae}
    return graph.add_node("StyleFlowExplore", **links, **DEFAULT_INPUTS | inputs)


def test_cell_matches_single_generation(create_flux_graph, flux_graph, comfyui):
    _, cells_link, _ = add_explore(flux_graph, image=flux_graph.load_seed_batch())
    cells = flux_graph.compute_images(cells_link)
    paths = comfyui.base_directory.glob("output/styleflow/grid/seed-*.png")
    saved = {(item.seed, item.instruction, item.noise_seed) for item in map(read_metadata, paths)}
    assert len(cells) == 8
    assert len(saved) == 8
    assert ("seed 2", "../a skirt", 4) in saved
    single_graph = create_flux_graph().load_adapter().concat_seed(OTHER_SEED_NAME)
    [expected] = single_graph.sample_latent("../a skirt", noise_seed=4).compute_images()
    assert max_pixel_diff(cells[-1], expected) <= 1  # a batch rounds differently


def add_single_cell(graph, name, **inputs):
    inputs |= {"image": graph.load_garment()[0], "instructions": "jeans", "variants": 1}
    return add_explore(graph, name=name, **inputs)[1]


def test_cell_is_regenerated_after_clip_lora_changes(create_flux_graph, comfyui, flux_directory):
    width = json.loads((flux_directory / "text_encoder/config.json").read_bytes())["hidden_size"]
    layer = "lora_te1_text_model_encoder_layers_0_self_attn_out_proj"
    tensors = {f"{layer}.lora_down.weight": torch.eye(2, width)}
    tensors[f"{layer}.lora_up.weight"] = 50 * torch.eye(width, 2)
    safetensors.torch.save_file(tensors, comfyui.base_directory / "models/loras/clip.safetensors")

    def generate_cell(strength_clip):
        graph = create_flux_graph()
        inputs = {"model": graph.model, "clip": graph.clip, "lora_name": "clip.safetensors"}
        strengths = {"strength_model": 1, "strength_clip": strength_clip}
        graph.model, graph.clip, _ = graph.add_node("LoraLoader", **inputs, **strengths)
        return graph.compute_tensor(add_single_cell(graph.load_adapter(), "clip"))

    first = generate_cell(0.1)
    assert not torch.equal(generate_cell(1), first)
    assert torch.equal(generate_cell(0.1), first)
    assert len(list(comfyui.base_directory.glob("output/styleflow/clip/seed-*.png"))) == 2


def test_cells_and_sheet_embed_workflow(flux_graph, comfyui):
    add_single_cell(flux_graph, "embedded")
    workflow = {"nodes": [{"title": "jupe plissée"}]}
    body = {"prompt": flux_graph, "extra_data": {"extra_pnginfo": {"workflow": workflow}}}
    comfyui.wait_for_result(comfyui.request_json("/prompt", body)["prompt_id"])
    cell_path, sheet_path = sorted(comfyui.base_directory.glob("output/styleflow/embedded/*.png"))
    assert read_metadata(cell_path).instruction == "jeans"
    for path in (cell_path, sheet_path):
        with Image.open(path) as image:
            assert json.loads(image.text["workflow"]) == workflow
            assert json.loads(image.text["prompt"]).keys() == flux_graph.keys()


def test_foreign_manifest_needs_overwrite(flux_graph, comfyui):
    manifest_path = comfyui.base_directory / "output/styleflow/foreign/manifest.csv"
    manifest_path.parent.mkdir(parents=True)
    manifest_path.write_bytes(b"sku,price\n")
    cell_link = add_single_cell(flux_graph, "foreign")
    with pytest.raises(StyleFlowError, match="manifest.csv.*overwrite"):
        flux_graph.compute_tensor(cell_link)
    assert manifest_path.read_bytes() == b"sku,price\n"
    flux_graph["StyleFlowExplore-0"]["inputs"]["overwrite"] = True
    flux_graph.compute_tensor(cell_link)
    assert b"jeans" in manifest_path.read_bytes()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"seed_folder": "../models"}, "not in ComfyUI"),
        ({"seed_folder": str(EXAMPLES_DIRECTORY / "seeds")}, "not in ComfyUI"),
        ({"seed_folder": "examples/seeds", "name": "../up"}, 'name must be .* got "../up"'),
        (
            {"seed_folder": "examples/seeds", "variants": 64, "instructions": "a\nb\nc\nd\ne\nf"},
            "1 to 1,024",
        ),
    ],
)
def test_invalid_path_or_cell_count_is_rejected(flux_graph, inputs, message):
    with pytest.raises(StyleFlowError, match=message):
        flux_graph.compute_tensor(add_explore(flux_graph, **inputs)[0])

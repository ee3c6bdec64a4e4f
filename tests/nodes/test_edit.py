import pytest

from styleflow.metadata.instruction import read_stored_instruction
from tests.support.synthetic_data import create_garment_image, max_pixel_diff

SOURCE, INSTRUCTION = "a red t-shirt", "a red t-shirt with long sleeves"


@pytest.mark.parametrize("family", ["mini", "klein"])
def test_edit_matches_the_pipeline_and_keeps_its_instruction(family, comfyui, request):
    graph, pipeline = (request.getfixturevalue(f"{family}_{x}") for x in ("graph", "pipeline"))
    if family == "klein":
        graph.load_adapter("none")
        graph[graph.model[0]]["inputs"]["klein_variant"] = "distilled"
    path = comfyui.base_directory / "input" / "to edit.png"
    create_garment_image("top", "red").save(path)
    inputs = {"model": graph.model, "clip": graph.clip, "vae": graph.vae, "steps": 1}
    inputs |= {"image": graph.load_garment(path.name)[0], "source": SOURCE}
    edited = graph.add_node("StyleFlowEdit", instruction=INSTRUCTION, **inputs)[0]
    graph.add_node("SaveImage", images=edited, filename_prefix=f"edited {family}")

    [actual] = graph.compute_images(edited)

    assert max_pixel_diff(actual, pipeline.edit(path, INSTRUCTION, SOURCE, steps=1)) <= 3
    [path] = (comfyui.base_directory / "output").glob(f"edited {family}_*")
    assert read_stored_instruction(path) == INSTRUCTION

"""The nodes that complete, recolour and present an outfit, and that carry a pick forward."""

import pytest
from pypdf import PdfReader

from styleflow import StyleFlowError
from tests.support.graphs import ProbeGraph
from tests.support.paths import SEED_PATH
from tests.support.synthetic_data import max_pixel_diff

pytestmark = pytest.mark.usefixtures("fast_segmentation")
PICK_NAME = "examples/picks/jeans.png"


def read_text(graph, link):
    graph.add_node("PreviewAny", source=link)
    return graph.server.run_graph(graph).outputs["PreviewAny-0"]["text"][0]


def test_outfit_matches_the_pipeline_and_each_redo_changes_one_piece(comfyui, mini_pipeline):
    def generate_pieces(redo):
        graph = ProbeGraph(comfyui).load_adapter("mini")
        inputs = {"model": graph.model, "clip": graph.clip, "vae": graph.vae, "steps": 2}
        inputs |= {"pieces": f"a coat\n{PICK_NAME}\n\nboots", "looks": 1, "redo": redo}
        image = graph.load_garment()[0]
        return graph.compute_images(
            graph.add_node("StyleFlowOutfit", image=image, name="o", **inputs)[1]
        )

    first, second = generate_pieces("1:boots"), generate_pieces("1:boots")
    assert [a == b for a, b in zip(first, second, strict=True)] == [True, False]
    [expected] = mini_pipeline.generate(SEED_PATH, "a coat", steps=2)
    assert max_pixel_diff(first[0], expected) <= 1
    [pdf] = comfyui.base_directory.glob("output/styleflow/o/*/looks.pdf")
    assert "Blue wide-leg jeans" in PdfReader(pdf).pages[0].extract_text()


def test_outfit_exports_the_selected_looks_and_adds_no_piece(create_flux_graph, comfyui):
    def run_outfit(export):
        graph = create_flux_graph().load_adapter()
        inputs = {"model": graph.model, "clip": graph.clip, "vae": graph.vae, "redo": ""}
        inputs |= {"pieces": PICK_NAME, "looks": 3, "export": export, "complete": False}
        image = graph.load_garment()[0]
        graph.compute_images(graph.add_node("StyleFlowOutfit", image=image, name="e", **inputs)[1])

    run_outfit("1, 3")
    [pdf] = comfyui.base_directory.glob("output/styleflow/e/*/looks.pdf")
    pages = PdfReader(pdf).pages
    assert [len(page.images) for page in pages] == [2, 2]
    assert "Look 3" in pages[1].extract_text()
    with pytest.raises(StyleFlowError, match="export must list look numbers"):
        run_outfit("the second")


def test_negative_is_not_given_a_garment(mini_graph):
    negative = mini_graph.build_instruction("pink")
    inputs = {"conditioning_1": negative, "conditioning_2": mini_graph.build_instruction("rips")}
    combined = mini_graph.add_node("ConditioningCombine", **inputs)[0]
    mini_graph.concat_seed().sample_latent("jeans", negative=combined)
    assert read_text(mini_graph, [negative[0], 1]) == "generate an image of pink"


def test_saved_result_is_listed_with_its_instruction(flux_graph, comfyui):
    flux_graph.concat_seed().sample_latent(
        conditioning=flux_graph.build_instruction("jeans", colour="red")
    )
    flux_graph.add_node("SaveImage", images=flux_graph.decode_latent(), filename_prefix="picks/a")
    [saved] = comfyui.run_graph(flux_graph).outputs["SaveImage-0"]["images"]
    name = f"picks/{saved['filename']} [output]"
    assert name in str(comfyui.request_json("/object_info/StyleFlowLoadGarment"))
    graph = ProbeGraph(comfyui)
    assert read_text(graph, graph.load_garment(name)[2]) == "red jeans"


def test_board_rejects_a_missing_glyph_before_sampling(mini_graph, comfyui):
    image = mini_graph.concat_seed().sample_latent().decode_latent()
    board = mini_graph.add_node("StyleFlowOutfitBoard", top=image, captions="週末", columns=1)[0]
    mini_graph.add_node("PreviewImage", images=board)
    with pytest.raises(StyleFlowError, match="rejected /prompt.*the font cannot draw"):
        comfyui.queue_graph(mini_graph)


def test_instruction_longer_than_a_file_name_is_not_a_path(flux_graph):
    inputs = {"model": flux_graph.model, "clip": flux_graph.clip, "vae": flux_graph.vae}
    inputs |= {"pieces": "wide " * 60 + "jeans", "looks": 1, "redo": "2", "name": "long"}
    outputs = flux_graph.add_node("StyleFlowOutfit", image=flux_graph.load_garment()[0], **inputs)
    with pytest.raises(StyleFlowError, match="matches no generated piece.*wide jeans"):
        flux_graph.compute_images(outputs[1])

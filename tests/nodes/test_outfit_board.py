import shutil
import uuid

import pytest
from pypdf import PdfReader

from styleflow import StyleFlowError
from tests.support.graphs import ProbeGraph
from tests.support.paths import EXAMPLES_DIRECTORY

SWEATER, TROUSERS = "examples/capsule/blue-sweater.png", "examples/capsule/camel-trousers.png"
GENERATED_JEANS, PHOTO = "examples/picks/jeans.png", "examples/catalog/navy-midi-skirt.jpg"


def read_pages(graph, **inputs):
    """Run Outfit Board, and return the lines of each page of its PDF."""
    name = uuid.uuid4().hex
    inputs = {"captions": "", "columns": 1, "pdf_name": name} | inputs
    graph.compute_tensor(graph.add_node("StyleFlowOutfitBoard", **inputs)[0])
    pages = PdfReader(graph.server.base_directory / f"output/styleflow/{name}/board-1.pdf").pages
    return [page.extract_text().splitlines() for page in pages]


def test_each_image_of_a_batch_has_its_own_label(comfyui):
    graph = ProbeGraph(comfyui)
    images = {"top": graph.load_seed_batch(), "bottom": graph.load_garment(TROUSERS)[0]}
    pages = read_pages(graph, **images, labels="£10; £20; £30")
    prices = [{line for line in page if "£" in line} for page in pages]
    assert prices == [{"£10", "£20"}, {"£30", "£20"}]
    graph = ProbeGraph(comfyui)
    images = {"top": graph.load_seed_batch(), "bottom": graph.load_garment(TROUSERS)[0]}
    with pytest.raises(StyleFlowError, match="2 labels for 3 different pieces"):
        read_pages(graph, **images, labels="£10; £20")


def test_recoloured_concept_keeps_its_name_and_requested_colour(comfyui):
    graph = ProbeGraph(comfyui)
    jeans = graph.load_garment(GENERATED_JEANS)[0]
    bottom = graph.add_node("StyleFlowRecolour", image=jeans, colour="#B5651D")[0]
    [lines] = read_pages(graph, top=graph.load_garment(PHOTO)[0], bottom=bottom)
    assert "jeans" in lines[lines.index("#B5651D") + 1].lower()
    assert (lines.count("CONCEPT"), lines[-1]) == (1, "CONCEPT")


def test_pieces_without_a_name_or_a_bottom_are_classified(comfyui):
    graph = ProbeGraph(comfyui)
    trousers, sweater = (
        graph.add_node("RepeatImageBatch", image=graph.load_garment(name)[0], amount=1)[0]
        for name in (TROUSERS, SWEATER)
    )
    [lines] = read_pages(graph, top=trousers, other_1=sweater, labels="No. 2; No. 1")
    labels = [line for line in lines if line.startswith("No.")]
    assert labels == ["No. 2", "No. 1", "No. 1", "No. 2"]  # the swatches, then from top to bottom


def test_table_lists_only_images_in_the_allowed_directories(comfyui):
    table = comfyui.base_directory / "input" / "line" / "pieces.csv"
    table.parent.mkdir(exist_ok=True)
    for directory in (table.parent, comfyui.base_directory):
        shutil.copy(EXAMPLES_DIRECTORY / "capsule" / "blue-sweater.png", directory / "a.png")
    table.write_text("image,name,price,look\na.png,Sweater,£89.50,1\n", encoding="utf-8")
    pages = read_pages(ProbeGraph(comfyui), table="line/pieces.csv")
    assert [lines.count("£89.50") for lines in pages] == [1, 1]
    table.write_text("image\n../../a.png\n", encoding="utf-8")
    with pytest.raises(StyleFlowError, match="not in ComfyUI's input or output directory"):
        read_pages(ProbeGraph(comfyui), table="line/pieces.csv")

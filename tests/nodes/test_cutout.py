import numpy as np
import pytest

from styleflow import StyleFlowError
from styleflow.cutout import cut_out_garment
from styleflow.tasks.recolour import recolour_garment
from tests.support.graphs import ProbeGraph
from tests.support.paths import EXAMPLES_DIRECTORY, SEED_PATH
from tests.support.synthetic_data import max_pixel_diff

PICK, SWATCH = "picks/jeans.png", "seeds/striped-top.png"


def test_cutout_matches_the_function(comfyui):
    graph = ProbeGraph(comfyui)
    image = graph.load_garment(f"examples/{PICK}")[0]
    [result] = graph.compute_images(graph.add_node("StyleFlowCutout", image=image)[0])
    assert np.array_equal(result, cut_out_garment(EXAMPLES_DIRECTORY / PICK))


def test_recolour_outputs_each_colourway_and_a_page(comfyui):
    graph = ProbeGraph(comfyui)
    image, fabric = (graph.load_garment(f"examples/{name}")[0] for name in (PICK, SWATCH))
    node = graph.add_node("StyleFlowRecolour", image=image, colour="navy, #B5651D")
    assert len(graph.compute_images(node[0])) == 2
    assert len(graph.compute_images(node[1])) == 1
    node = graph.add_node(
        "StyleFlowRecolour", image=image, colour="", fabric=fabric, fabric_scale=2
    )
    [result] = graph.compute_images(node[0])
    paths = EXAMPLES_DIRECTORY / PICK, EXAMPLES_DIRECTORY / SWATCH
    assert np.array_equal(result, recolour_garment(paths[0], fabric=paths[1], fabric_scale=2))


def test_recolour_matches_the_function_and_reads_no_path(comfyui):
    graph = ProbeGraph(comfyui)
    image, mask, _ = graph.load_garment(f"examples/{PICK}")
    link = graph.add_node("StyleFlowRecolour", image=image, mask=mask, colour="#802030")[0]
    expected = recolour_garment(EXAMPLES_DIRECTORY / PICK, "#802030")
    assert max_pixel_diff(graph.compute_images(link)[0], expected) == 0
    graph[link[0]]["inputs"]["colour"] = str(SEED_PATH)
    with pytest.raises(StyleFlowError, match="Connect its image to swatch"):
        graph.compute_images(link)

import shutil

from tests.support.graphs import ProbeGraph
from tests.support.paths import EXAMPLES_DIRECTORY
from tests.support.shop import write_shop


def test_catalog_match_reads_a_table_with_an_encoder_that_comfyui_manages(comfyui):
    directory = comfyui.base_directory / "input" / "shop"
    directory.mkdir()
    shutil.copy(EXAMPLES_DIRECTORY / "catalog" / "navy-midi-skirt.jpg", directory / "1.jpg")
    write_shop(directory, [{"id": "A1", "name": "Alba", "category": "Skirts", "image": "1.jpg"}])

    def compute_products(**inputs):
        graph = ProbeGraph(comfyui)
        inputs |= {"image": graph.load_garment()[0], "folder": "shop/shop.csv", "count": 2}
        return graph.compute_tensor(graph.add_node("StyleFlowCatalogMatch", **inputs)[1])

    assert compute_products().std() < 1e-3  # the blank image of "nothing close"
    assert compute_products(close_only=False).std() > 0.1
    assert compute_products(words="navy skirt").std() > 0.1
    assert "Requested to load SiglipWeights" in comfyui.read_log()

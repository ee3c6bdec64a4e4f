import json

import pytest
from PIL import Image

from styleflow.metadata.graph import Description
from styleflow.metadata.instruction import attach_description, compute_fingerprint, read_description
from styleflow.metadata.png import attach_png_text, find_metadata
from tests.support.paths import EXAMPLES_DIRECTORY, SEED_PATH

RUST = 181, 101, 29


def create_graph(**recolour_inputs):
    """A pick is varied and recoloured, and each result has its own Save Image."""
    nodes = {
        "pick": ("StyleFlowLoadGarment", {"image": "pick.png"}),
        "text": ("StyleFlowInstructionBuilder", {"text": ["pick", 2], "level": "high"}),
        "sampler": ("StyleFlowEulerSampler", {"conditioning": ["text", 0]}),
        "decode": ("VAEDecode", {"samples": ["sampler", 0]}),
        "recolour": ("StyleFlowRecolour", {"image": ["decode", 0], **recolour_inputs}),
        "save": ("SaveImage", {"images": ["decode", 0], "filename_prefix": "out/variant"}),
        "save2": ("SaveImage", {"images": ["recolour", 0], "filename_prefix": "out/colour"}),
    }
    graph = {key: {"class_type": kind, "inputs": inputs} for key, (kind, inputs) in nodes.items()}
    graph["pick"]["is_changed"] = [compute_fingerprint(SEED_PATH, Description("a blue coat"))]
    return json.dumps(graph)


@pytest.mark.parametrize(
    ("name", "inputs", "expected"),
    [
        ("variant_00001_.png", {"colour": "red"}, Description("a blue coat")),
        ("colour_00001_.png", {"colour": "#BE232B"}, Description("a red coat", (190, 35, 43))),
        ("colour_00001_.png", {"colour": "red", "fabric": ["pick", 0]}, Description("a coat")),
        ("renamed.png", {"colour": "red"}, Description()),
    ],
)
def test_description_is_traced_from_the_node_that_saved_the_file(tmp_path, name, inputs, expected):
    image = attach_png_text(Image.new("RGB", (8, 8)), {"prompt": create_graph(**inputs)})
    image.save(tmp_path / name)
    assert read_description(tmp_path / name) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1]",
        '{"1": {"inputs": {"filename_prefix": "a", "images": ["1", 0]}, "class_type": ""}}',
    ],
)
def test_malformed_graph_has_no_description(text):
    assert (
        read_description(attach_png_text(Image.new("L", (1, 1)), {"prompt": text})) == Description()
    )


@pytest.mark.parametrize("source", [SEED_PATH, EXAMPLES_DIRECTORY / "picks" / "jeans.png"])
def test_derived_image_keeps_its_description(tmp_path, source):
    description, path = Description("a rust coat", RUST), tmp_path / "derived.png"
    attach_description(Image.new("RGB", (8, 8)), source, description).save(path)
    assert read_description(path) == description
    assert bool(find_metadata(path)) == bool(find_metadata(source))

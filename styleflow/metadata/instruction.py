"""Read the instruction that generated a PNG, from its settings or its ComfyUI graph."""

import contextlib
import json

from ..images.io import ImageInput
from ..text.attributes import ATTRIBUTE_NAMES, combine_attributes
from .png import find_metadata, read_png_text

_BUILDER_TYPE, _RECOLOUR_TYPE = "StyleFlowInstructionBuilder", "StyleFlowRecolour"


def read_stored_instruction(source: ImageInput) -> str:
    """Return an empty string if `source` stores no instruction, or several."""
    if metadata := find_metadata(source):
        return metadata.instruction
    graph_json = read_png_text(source, "prompt")  # written by ComfyUI's Save Image
    # Any program can write this chunk, so its structure is not guaranteed.
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        [instruction] = _list_positive_instructions(json.loads(graph_json))
        return instruction
    return ""


def _list_positive_instructions(graph: dict) -> set[str]:
    instructions = set()
    for node in graph.values():
        if node["class_type"] == _RECOLOUR_TYPE:
            return set()  # the instruction may name the earlier colour
        link = node["inputs"].get("conditioning") or node["inputs"].get("positive")
        if isinstance(link, list) and graph[link[0]]["class_type"] == _BUILDER_TYPE:
            inputs = graph[link[0]]["inputs"]
            attributes = {name: inputs.get(name, "") for name in ATTRIBUTE_NAMES}
            instructions.add(combine_attributes(inputs["text"], attributes, inputs["level"]))
    return instructions

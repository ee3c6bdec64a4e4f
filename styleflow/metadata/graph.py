"""Trace an image's instruction and colour through the graph that ComfyUI's Save Image stores."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..text.attributes import ATTRIBUTE_NAMES, combine_attributes
from ..text.colours import find_colour_name, parse_colour, replace_colour

# The input through which a node receives its garment or its text, in order of priority.
_SOURCE_INPUTS = "conditioning positive guider samples images image value".split()
# Any program can write the graph's chunk, so its structure is not guaranteed.
_PARSE_ERRORS = ValueError, LookupError, TypeError, AttributeError, RecursionError


@dataclass(frozen=True)
class Description:
    instruction: str = ""
    colour: tuple[int, int, int] | None = None  # the one that a recolouring requested

    def recolour(self, colour: tuple[int, int, int] | None) -> "Description":
        """`colour` is None for a fabric, which removes the colour from the instruction."""
        name = find_colour_name(colour) if colour else ""
        return Description(self.instruction and replace_colour(self.instruction, name), colour)


def trace_description(graph_json: str, file_name: str) -> Description:
    """Return an empty description if the nodes that may have saved `file_name` disagree."""
    with contextlib.suppress(*_PARSE_ERRORS):
        graph = json.loads(graph_json)
        savers = [node for node in graph.values() if "filename_prefix" in node["inputs"]]
        matches = [node for node in savers if _is_saved_by(file_name, node)]
        [description] = {_trace_node(graph, node) for node in matches or savers}
        return description
    return Description()


def _is_saved_by(file_name: str, node: dict) -> bool:
    prefix = PurePosixPath(str(node["inputs"]["filename_prefix"])).name
    return file_name.startswith(f"{prefix}_")


def _trace_value(graph: dict, value: list | str) -> Description:
    return _trace_node(graph, graph[value[0]]) if isinstance(value, list) else Description(value)


def _trace_node(graph: dict, node: dict) -> Description:
    inputs = node["inputs"]
    if node["class_type"] == "StyleFlowLoadGarment":
        # ComfyUI stores the node's fingerprint in the graph, even if its output was cached.
        _, instruction, colour = json.loads(node["is_changed"][0])
        return Description(str(instruction), parse_colour(colour))
    if node["class_type"] == "StyleFlowInstructionBuilder":
        text, *values = (
            _trace_value(graph, inputs.get(name, "")).instruction
            for name in ("text", *ATTRIBUTE_NAMES)
        )
        attributes = dict(zip(ATTRIBUTE_NAMES, values, strict=True))
        return Description(combine_attributes(text, attributes, inputs["level"]))
    if node["class_type"] == "StyleFlowRecolour":
        has_swatch = "swatch" in inputs or "fabric" in inputs
        colour = parse_colour(_trace_value(graph, inputs["colour"]).instruction)
        return _trace_value(graph, inputs["image"]).recolour(None if has_swatch else colour)
    if node["class_type"] == "StyleFlowEdit":
        return Description(_trace_value(graph, inputs["instruction"]).instruction)
    name = next(filter(inputs.__contains__, _SOURCE_INPUTS), "")
    # Another node's widget, such as Load Image's file name, is not an instruction.
    is_traceable = name == "value" or isinstance(inputs.get(name), list)
    return _trace_value(graph, inputs[name]) if is_traceable else Description()

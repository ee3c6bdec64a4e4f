"""Recover what a graph knows about the images at a socket, which a tensor does not carry."""

import json
from pathlib import Path

from comfy_execution.graph import DynamicPrompt
from comfy_execution.graph_utils import is_link
from PIL import Image
from torch import Tensor

from ...styleflow.images.tensors import tensor_to_images
from ...styleflow.metadata.instruction import is_generated
from .paths import resolve_path


def list_sources(
    pixels: Tensor, graph: DynamicPrompt, link: list
) -> tuple[list[Path] | list[Image.Image], bool]:
    """Return the images at `link` with their metadata, and whether they were generated."""
    if link[1] == 0 and (path := _find_loaded_file(graph.get_node(link[0]))):
        return [path], is_generated(path)  # the file has its name, alpha and full resolution
    upstream, pending = {}, [link[0]]
    while pending:
        if (node_id := pending.pop()) not in upstream:
            node = upstream[node_id] = graph.get_node(node_id)
            pending += [value[0] for value in node["inputs"].values() if is_link(value)]
    saver = {"class_type": "SaveImage", "inputs": {"images": link, "filename_prefix": ""}}
    images, graph_json = tensor_to_images(pixels), json.dumps(upstream | {"": saver}, default=str)
    for image in images:
        image.info["prompt"] = graph_json  # as Save Image would store it
    paths = filter(None, map(_find_loaded_file, upstream.values()))
    return images, is_generated(images[0]) or any(map(is_generated, paths))


def _find_loaded_file(node: dict) -> Path | None:
    name = node["inputs"].get("image")
    is_loader = node["class_type"] == "StyleFlowLoadGarment" and isinstance(name, str)
    return resolve_path(name, "image") if is_loader else None

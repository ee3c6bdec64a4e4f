"""Identify the MODEL, CLIP and VAE that a node receives, which have no file names."""

import itertools

from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP
from comfy_execution.graph import DynamicPrompt
from comfy_execution.graph_utils import is_link
from torch import Tensor

from ...styleflow.adapter.weights import Provenance
from ...styleflow.storage.hashing import hash_values
from .adapter import get_architecture
from .attachment import get_attachment

_MODEL_SOCKETS = ("model", "clip", "vae")


def get_provenance(
    model: ModelPatcher, clip: CLIP, graph: DynamicPrompt, node_id: str
) -> Provenance:
    """Hash the nodes upstream of `node_id`, and a few weights, in case a file was replaced."""
    inputs = graph.get_node(node_id)["inputs"]
    node_digests: dict[str, str] = {}
    upstream = [_hash_input(graph, inputs[socket], node_digests) for socket in _MODEL_SOCKETS]
    tensors = [get_architecture(model).get_identifying_weight(model)]
    for entry in itertools.chain(*model.patches.values(), *clip.patcher.patches.values()):
        tensors += [item for item in getattr(entry[1], "weights", ()) if isinstance(item, Tensor)]
    # Sorted, since the order of ComfyUI's patches differs between processes.
    values = sorted(tensor.data.flatten()[:4].float().tolist() for tensor in tensors)
    provenance = get_attachment(model, "model").provenance.copy()
    provenance["model"] += f" in ComfyUI ({hash_values(upstream, values)[:8]})"
    return provenance


def _hash_input(graph: DynamicPrompt, value: object, node_digests: dict[str, str]) -> str:
    """Hash a widget's value, or a link's whole subgraph. Node ids and titles have no effect."""
    if not (isinstance(value, list) and is_link(value)):
        return hash_values(value)
    node_id, output_index = value
    if node_id not in node_digests:
        node = graph.get_node(node_id)
        items = sorted(node["inputs"].items())
        digests = [(name, _hash_input(graph, item, node_digests)) for name, item in items]
        node_digests[node_id] = hash_values(node["class_type"], digests)
    return hash_values(node_digests[node_id], output_index)

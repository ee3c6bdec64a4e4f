"""One image from a loaded Mini at its default size, with a new seed and instruction each time."""

import itertools
import shutil
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from styleflow import StyleFlow
from styleflow.images.output import save_image

from ..comfyui import ComfyUIServer, launch_if_installed
from ..config import SpeedConfig
from ..graphs import GraphBuilder
from ..inputs import write_garment_photo
from ..timing import Functions, Timing, time_call, time_interleaved

_PRESETS = ("exact", "draft")
_SEED_SIZE = 900, 1200
_OTHER_ADAPTER_NAME = "other.safetensors"


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    # The label of each model -> its argument for `StyleFlow.load`, and its name in ComfyUI.
    sources = {"packaged": ("mini", "mini")}
    if config.other_mini:
        sources[config.other_mini.name] = str(config.other_mini), _OTHER_ADAPTER_NAME
        (loras := temp_directory / "models" / "loras").mkdir(parents=True)
        shutil.copy(config.other_mini, loras / _OTHER_ADAPTER_NAME)
    models = {label: StyleFlow.load(source) for label, (source, _) in sources.items()}
    with launch_if_installed(temp_directory, "--cache-lru", "200") as server:
        functions: Functions = {}
        for (label, model), preset in itertools.product(models.items(), _PRESETS):
            width, height = model.config.default_size
            name = f"{label} {width}x{height}, {preset}"
            functions[f"{name}, Python"] = partial(_time_python, model, preset, temp_directory)
            if server:
                adapter_name = sources[label][1]
                functions[f"{name}, nodes"] = partial(_time_nodes, server, adapter_name, preset)
        yield from time_interleaved("one Mini image", functions, config.rounds)


def _create_request(base_directory: Path) -> tuple[Path, str]:
    """Return a seed and an instruction that miss every cache."""
    seed_path = write_garment_photo(base_directory / "input", _SEED_SIZE)
    return seed_path, f"blue jeans, style {uuid.uuid4().int % 10**6}"


def _time_python(model: StyleFlow, preset: str, base_directory: Path) -> float:
    seed_path, instruction = _create_request(base_directory)
    generate = partial(model.generate, seed_path, instruction, preset=preset)
    return time_call(lambda: save_image(generate()[0], base_directory / "output.png"))


def _time_nodes(server: ComfyUIServer, adapter_name: str, preset: str) -> float:
    """The first run is untimed: after another preset, ComfyUI merges the adapter again."""
    for _ in range(2):
        seed_path, instruction = _create_request(server.base_directory)
        graph = GraphBuilder(server).load_adapter(adapter_name).concat_seed(seed_path.name)
        images = graph.sample_latent(instruction, preset=preset).decode_latent()
        graph.add_node("SaveImage", images=images, filename_prefix="speed")
        seconds = server.run_graph(graph).seconds
    return seconds

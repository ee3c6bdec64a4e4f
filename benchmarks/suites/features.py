"""Recolour, board, score and outfit through each interface, with small and large images."""

import itertools
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from styleflow import StyleFlow
from styleflow.board.document import create_board
from styleflow.catalog import Catalog
from styleflow.config.sizes import Size
from styleflow.examples import resolve_example_path
from styleflow.images.io import load_image
from styleflow.images.output import save_image
from styleflow.tasks.recolour import recolour_garment

from ..comfyui import ComfyUIServer, launch_if_installed
from ..config import SpeedConfig
from ..graphs import GraphBuilder
from ..subprocesses import run_module
from ..timing import Functions, Timing, time_interleaved

_SIZES = {"144x192": (144, 192), "12 MP": (3024, 4032)}
_GARMENT, _CATALOG = "examples/capsule/blue-sweater.png", "examples/catalog"
_PIECES = ("jeans", "a coat", "boots", "a bag")


@dataclass(frozen=True)
class _Feature:
    """The same job in each interface. `image` is a new file in ComfyUI's input directory."""

    list_arguments: Callable[[Path], list[object]]
    run_python: Callable[[Path], object]
    add_nodes: Callable[[GraphBuilder, Path], object]


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    model, catalog = StyleFlow.load("mini"), Catalog(resolve_example_path(Path(_CATALOG)))
    features = {
        "recolour": _Feature(
            lambda image: ["recolour", image, "olive", "-o", image.with_suffix(".png")],
            lambda image: save_image(recolour_garment(image, "olive"), image.with_suffix(".png")),
            _add_recolour_nodes,
        ),
        "board": _Feature(
            lambda image: ["board", "--look", image, "-o", image.with_suffix(".pdf")],
            lambda image: create_board([[image]]).save(image.with_suffix(".pdf")),
            _add_board_nodes,
        ),
        "score": _Feature(
            lambda image: ["score", image, "--catalog", _CATALOG], catalog.score, _add_score_nodes
        ),
        "outfit": _Feature(
            lambda image: ["outfit", image, *_PIECES, "-n", 1, "-o", image.with_suffix("")],
            lambda image: model.outfit(image, _PIECES, image.with_suffix("")),
            _add_outfit_nodes,
        ),
    }
    with launch_if_installed(temp_directory) as server:
        for (name, feature), size_name in itertools.product(features.items(), _SIZES):
            # Written in advance, so that encoding the files is not timed.
            paths = [
                _write_garment(temp_directory / "input", _SIZES[size_name])
                for _ in range(3 * (config.rounds + 1))
            ]
            functions: Functions = {
                "command": partial(_run_command, feature, paths),
                "Python": partial(_run_python, feature, paths),
            }
            if server:
                functions["nodes"] = partial(_time_nodes, feature, paths, server)
            is_first = size_name == next(iter(_SIZES))  # only this call loads the models
            yield from time_interleaved(
                f"{name}, {size_name}", functions, config.rounds, None if is_first else ()
            )


def _write_garment(directory: Path, size: Size) -> Path:
    """Scale the example garment's channels at random, so that it misses every cache."""
    directory.mkdir(exist_ok=True)
    path, gain = directory / f"sweater-{uuid.uuid4().hex}.jpg", np.random.uniform(0.9, 1.05, 3)
    table = np.outer(gain, np.arange(256)).clip(0, 255).astype(int).ravel().tolist()
    image = load_image(resolve_example_path(Path(_GARMENT)))
    image.point(table).resize(size).save(path, quality=95)
    return path


def _run_command(feature: _Feature, paths: list[Path]) -> None:
    run_module("styleflow", *feature.list_arguments(paths.pop()))


def _run_python(feature: _Feature, paths: list[Path]) -> None:
    feature.run_python(paths.pop())


def _time_nodes(feature: _Feature, paths: list[Path], server: ComfyUIServer) -> float:
    feature.add_nodes(graph := GraphBuilder(server), paths.pop())
    return server.run_graph(graph).seconds


def _add_recolour_nodes(graph: GraphBuilder, image: Path) -> None:
    inputs = {"image": graph.load_garment(image.name)[0], "colour": "olive"}
    images = graph.add_node("StyleFlowRecolour", **inputs)[0]
    graph.add_node("SaveImage", images=images, filename_prefix="speed")


def _add_board_nodes(graph: GraphBuilder, image: Path) -> None:
    inputs = {"top": graph.load_garment(image.name)[0], "captions": "", "columns": 1}
    images = graph.add_node("StyleFlowOutfitBoard", pdf_name="speed", **inputs)[0]
    graph.add_node("PreviewImage", images=images)


def _add_score_nodes(graph: GraphBuilder, image: Path) -> None:
    inputs = {"image": graph.load_garment(image.name)[0], "folder": _CATALOG, "count": 5}
    graph.add_node("PreviewImage", images=graph.add_node("StyleFlowGoesWith", **inputs)[0])


def _add_outfit_nodes(graph: GraphBuilder, image: Path) -> None:
    graph.load_adapter("mini")
    inputs = {"model": graph.model, "clip": graph.clip, "vae": graph.vae, "looks": 1, "redo": ""}
    inputs |= {"image": graph.load_garment(image.name)[0], "pieces": "\n".join(_PIECES)}
    graph.add_node("PreviewImage", images=graph.add_node("StyleFlowOutfit", name="o", **inputs)[0])

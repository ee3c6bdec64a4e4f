"""Each feature through its command, its Python call and its node, on a small and a large photo."""

import itertools
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from styleflow import StyleFlow
from styleflow.board.document import create_board
from styleflow.catalog import Catalog
from styleflow.cutout import cut_out_garment
from styleflow.examples import resolve_example_path
from styleflow.images.output import save_image
from styleflow.tasks.recolour import recolour_garment
from styleflow.tasks.recommend import save_looks

from ..comfyui import ComfyUIServer, launch_if_installed
from ..config import SpeedConfig
from ..graphs import GraphBuilder
from ..inputs import PHONE_PHOTO, PRODUCT_PHOTO, write_garment_photo
from ..subprocesses import run_module
from ..timing import Timing, time_call, time_interleaved

_SIZES = {"1 MP": (864, 1152), "12 MP": (3024, 4032)}
_CATALOG = "examples/catalog"
_SWATCH = Path("examples/seeds/striped-top.png")
_PIECES = ("jeans", "a coat", "boots", "a bag")


@dataclass(frozen=True)
class Feature:
    """The same job in each interface, on a new photo."""

    command: str  # the arguments of `python -m styleflow`; {output} is a path without a suffix
    run_python: Callable[[Path], object]
    node_id: str = ""  # empty for a feature without a node
    # A Path is loaded as an image. The other required widgets get their defaults.
    node_inputs: Mapping[str, object] = field(default_factory=dict)
    image_socket: str = "image"
    photo: Path = PRODUCT_PHOTO


def list_features(model: StyleFlow, catalog: Catalog) -> dict[str, Feature]:
    swatch = resolve_example_path(_SWATCH)
    return {
        "cutout": Feature(
            "cutout {image} -o {output}.png",
            lambda image: save_image(cut_out_garment(image), image.with_suffix(".png")),
            "StyleFlowCutout",
            photo=PHONE_PHOTO,
        ),
        "recolour": Feature(
            "recolour {image} olive -o {output}.png",
            lambda image: save_image(recolour_garment(image, "olive"), image.with_suffix(".png")),
            "StyleFlowRecolour",
            {"colour": "olive"},
        ),
        "fabric": Feature(
            f"recolour {{image}} --fabric {_SWATCH.as_posix()} -o {{output}}.png",
            lambda image: save_image(
                recolour_garment(image, fabric=swatch), image.with_suffix(".png")
            ),
            "StyleFlowRecolour",
            {"fabric": _SWATCH},
        ),
        "edit": Feature(
            'edit {image} "a sleeveless top" --source "a sweater" -o {output}.png',
            lambda image: model.edit(image, "a sleeveless top", "a sweater"),
            "StyleFlowEdit",
            {"instruction": "a sleeveless top", "source": "a sweater"},
        ),
        "board": Feature(
            "board --look {image} -o {output}.pdf",
            lambda image: create_board([[image]]).save(image.with_suffix(".pdf")),
            "StyleFlowOutfitBoard",
            {"pdf_name": "speed"},
            image_socket="top",
        ),
        "score": Feature(
            f"score {{image}} --catalog {_CATALOG}",
            catalog.score,
            "StyleFlowGoesWith",
            {"folder": _CATALOG},
        ),
        "recommend": Feature(
            f"recommend {{image}} --catalog {_CATALOG} -n 3 -o {{output}}.csv",
            lambda image: save_looks(
                catalog, [image], 3, image.with_suffix(".csv"), lambda *_: None
            ),
        ),
        "outfit": Feature(
            f"outfit {{image}} {shlex.join(_PIECES)} -n 1 -o {{output}}",
            lambda image: model.outfit(image, _PIECES, image.with_suffix("")),
            "StyleFlowOutfit",
            {"pieces": "\n".join(_PIECES), "looks": 1},
        ),
    }


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    features = list_features(StyleFlow.load("mini"), Catalog(resolve_example_path(Path(_CATALOG))))
    with launch_if_installed(temp_directory) as server:
        for name, (size_name, size) in itertools.product(config.features, _SIZES.items()):
            feature = features[name]
            write_photo = partial(
                write_garment_photo, temp_directory / "input", size, feature.photo
            )
            functions = {
                "command": partial(_time_command, feature, write_photo),
                "Python": partial(_time_python, feature, write_photo),
            }
            if server and feature.node_id:
                functions["nodes"] = partial(_time_node, feature, write_photo, server)
            is_first = size_name == next(iter(_SIZES))  # only this call loads the models
            yield from time_interleaved(
                f"{name}, {size_name}", functions, config.rounds, None if is_first else ()
            )


def _time_command(feature: Feature, write_photo: Callable[[], Path]) -> float:
    image = write_photo()
    paths = {"image": image, "output": image.with_suffix("")}
    arguments = [word.format(**paths) for word in shlex.split(feature.command)]
    return time_call(partial(run_module, "styleflow", *arguments))


def _time_python(feature: Feature, write_photo: Callable[[], Path]) -> float:
    return time_call(partial(feature.run_python, write_photo()))


def _time_node(feature: Feature, write_photo: Callable[[], Path], server: ComfyUIServer) -> float:
    schema = server.request_json(f"/object_info/{feature.node_id}")[feature.node_id]
    required, graph = schema["input"]["required"], GraphBuilder(server)
    inputs = {name: options.get("default", "") for name, (_, options) in required.items()}
    if "model" in required:
        graph.load_adapter("mini")
        inputs |= {"model": graph.model, "clip": graph.clip, "vae": graph.vae}
    inputs[feature.image_socket] = graph.load_garment(write_photo().name)[0]
    for name, value in feature.node_inputs.items():
        inputs[name] = graph.load_garment(value.as_posix())[0] if isinstance(value, Path) else value
    images = graph.add_node(feature.node_id, **inputs)[0]
    graph.add_node("SaveImage", images=images, filename_prefix="speed")
    return server.run_graph(graph).seconds

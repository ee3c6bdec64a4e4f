"""One image from a loaded Mini, with a new seed and instruction in every call."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from styleflow import StyleFlow
from styleflow.config.options import PRESETS
from styleflow.images.output import save_image

from ..comfyui import ComfyUIServer, launch_if_installed
from ..config import SpeedConfig
from ..graphs import GraphBuilder
from ..inputs import write_random_image
from ..timing import Functions, Timing, time_interleaved


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    model = StyleFlow.load("mini")
    call_count = (len(PRESETS) + 1) * (config.rounds + 1)
    seed_paths = [temp_directory / "input" / f"{index}.jpg" for index in range(call_count)]
    for path in seed_paths:
        write_random_image(path, (900, 1200))
    inputs = ((path, f"blue jeans with {path.stem} pockets") for path in seed_paths)
    functions: Functions = {
        f"pipeline, {preset}": partial(_run_pipeline, model, inputs, preset) for preset in PRESETS
    }
    with launch_if_installed(temp_directory) as server:
        if server:
            functions["nodes, exact"] = partial(_time_nodes, server, inputs)
        yield from time_interleaved("one Mini image", functions, config.rounds)

    seed = model.prepare(seed_paths[0])
    latents = model.generator.vae.encode([seed])
    large_seed = write_random_image(temp_directory / "large.jpg", (6144, 8160))
    stages: Functions = {
        "VAE decoding": lambda: model.generator.vae.decode(latents),
        "VAE encoding of the seed": lambda: model.generator.vae.encode([seed]),
        "text encoding": lambda: model.generator.text_encoder.encode(["blue jeans"], model.config),
        "loading a 50 MP seed": lambda: model.prepare(large_seed),
    }
    for name, stage in stages.items():
        yield from time_interleaved("one Mini stage", {name: stage}, config.rounds)


def _run_pipeline(model: StyleFlow, inputs: Iterator[tuple[Path, str]], preset: str) -> None:
    seed_path, instruction = next(inputs)
    [image] = model.generate(seed_path, instruction, preset=preset)
    save_image(image, seed_path.with_name("output.png"))


def _time_nodes(server: ComfyUIServer, inputs: Iterator[tuple[Path, str]]) -> float:
    seed_path, instruction = next(inputs)
    graph = GraphBuilder(server).load_adapter("mini").concat_seed(seed_path.name)
    images = graph.sample_latent(instruction).decode_latent()
    graph.add_node("SaveImage", images=images, filename_prefix="speed")
    return server.run_graph(graph).seconds

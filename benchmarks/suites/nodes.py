"""Sampling one FLUX image in ComfyUI: StyleFlow's nodes against the stock nodes."""

import itertools
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from styleflow.adapter.serialization import save_adapter
from styleflow.config.adapter import Folding

from ..comfyui import ComfyUIServer, launch_if_installed
from ..config import SpeedConfig
from ..graphs import ADAPTER_NAME, GraphBuilder
from ..random_flux import NUM_STEPS, BenchmarkScale, build_random_adapter, save_flux
from ..timing import Timing, time_interleaved

_PROMPT = "Generate an image of blue wide-leg jeans"


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    with launch_if_installed(temp_directory, "--cache-lru", "200") as server:
        if not server:
            print("Skipping the host suite: it needs a checkout, and ComfyUI in COMFYUI_DIR.")
            return
        scale, iterations = BenchmarkScale.detect(cpu_steps=config.cpu_steps), itertools.count()
        install_models(temp_directory, scale)
        for batch_size, side in itertools.product(config.batches, config.sides):
            measure = partial(_time_sampler, server, iterations, scale.num_steps, side, batch_size)
            # In this order, the first and the last both run after ComfyUI has merged their LoRA.
            functions = {
                "stock nodes, equal text tokens": partial(measure, True, Folding().total),
                "stock nodes": partial(measure, use_stock_nodes=True),
                "StyleFlow nodes, exact": measure,
            }
            case = f"ComfyUI {side}x{side}, batch {batch_size}"
            factor = scale.get_time_factor(batch_size)
            yield from time_interleaved(case, functions, config.rounds, time_factor=factor)


def install_models(base_directory: Path, scale: BenchmarkScale) -> None:
    transformer = scale.build_transformer()
    flux_directory = save_flux(transformer, base_directory / "flux")
    models = base_directory / "models"
    save_adapter(build_random_adapter(transformer), models / "loras" / ADAPTER_NAME)
    (models / "diffusion_models").mkdir()
    [weights_path] = (flux_directory / "transformer").glob("*.safetensors")
    shutil.move(weights_path, models / "diffusion_models" / "flux.safetensors")


def _time_sampler(
    server: ComfyUIServer,
    iterations: Iterator[int],
    num_steps: int,
    side: int,
    batch_size: int,
    use_stock_nodes: bool = False,
    min_token_count: int | None = None,
) -> float:
    """The seconds for NUM_STEPS steps, extrapolated from `num_steps`."""
    graph, iteration = GraphBuilder(server, server.base_directory / "flux"), next(iterations)
    if use_stock_nodes:
        graph.load_lora(ADAPTER_NAME)
        text = graph.add_stock_conditioning(_PROMPT, (side, side), min_token_count)
        outputs = graph.add_node("RepeatLatentBatch", samples=graph.latent, amount=batch_size)
        graph.latent = outputs[0]
    else:
        graph.load_adapter().concat_seed(width=side, height=side, variants=batch_size)
        text = graph.build_instruction(_PROMPT)
    inputs = {"model": graph.model, "conditioning": text, "latent": graph.latent}
    graph.add_node("ComputeInputs", iteration=iteration, **inputs)
    server.run_graph(graph)  # untimed: merges the LoRA, and caches the sampler's inputs
    if use_stock_nodes:
        graph.add_ksampler(text, text, steps=num_steps, seed=iteration)
    else:
        graph.sample_latent(conditioning=text, steps=num_steps, noise_seed=iteration)
    graph.add_node("ComputeInputs", iteration=iteration, latent=graph.latent)
    return server.run_graph(graph).seconds * NUM_STEPS / num_steps

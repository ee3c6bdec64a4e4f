"""Compare Mini's presets, and distilled adapters, in quality and in transformer time."""

import functools
import sys
from dataclasses import dataclass
from pathlib import Path

import tyro

from benchmarks.timing import Functions, time_interleaved
from styleflow import StyleFlow
from styleflow.config.options import PRESETS, Preset, SamplingOptions
from styleflow.images.grid import make_grid
from styleflow.images.output import save_image

from .common import compute_mrr, compute_psnr, load_requests

_TIMED_ROUNDS, _SHEET_COLUMNS = 15, 10


@dataclass
class Settings:
    data: tyro.conf.Positional[str]
    split: str = "test"
    presets: tuple[Preset, ...] = PRESETS
    """The first is the reference."""
    distilled: tuple[Path, ...] = ()
    """Files that were distilled from Mini."""
    sheet: Path | None = None
    """Also save the first images of each, one row each."""


def main(arguments: list[str]) -> None:
    settings, mini = tyro.cli(Settings, args=arguments, description=__doc__), StyleFlow.load("mini")
    split, requests = load_requests(mini, settings.data, settings.split)
    variants = {str(preset): (mini, SamplingOptions(preset=preset)) for preset in settings.presets}
    variants |= {
        str(path): (StyleFlow.load(path), SamplingOptions()) for path in settings.distilled
    }
    functions: Functions = {}
    for name, (pipeline, options) in variants.items():
        sampler, params = pipeline.generator.select_sampler(options)
        inputs = pipeline.generator.encode_requests(requests[:1], options, params)
        functions[name] = functools.partial(sampler.sample, inputs, params)
    rows = []
    for timing in time_interleaved("transformer", functions, _TIMED_ROUNDS):
        pipeline, options = variants[timing.contender]
        rows.append(list(pipeline.generator.generate_images(requests, options)))
        line = f"{timing.contender}: MRR@50 {compute_mrr(split, rows[-1]):.3f}"
        if len(rows) > 1:
            line += f", {compute_psnr(rows[-1], rows[0]):.1f} dB from the reference"
        print(f"{line}; {timing.seconds:.3f} s, a ratio of {timing.ratio:.2f}", flush=True)
    if settings.sheet:
        images = [image for row in rows for image in row[:_SHEET_COLUMNS]]
        save_image(make_grid(images, _SHEET_COLUMNS), settings.sheet)


if __name__ == "__main__":
    main(sys.argv[1:])

"""Write the timings as JSON, a Markdown table and a bar chart."""

import os
import platform
from dataclasses import asdict
from pathlib import Path

import torch
from matplotlib.figure import Figure

from styleflow.storage.files import atomic_write, write_json, write_text

from .timing import Timing

OUTPUT_KIND = "the speed benchmark"


def list_report_files(output_directory: Path) -> list[Path]:
    return [output_directory / f"speed.{suffix}" for suffix in ("json", "md", "png")]


def format_markdown(timings: list[Timing]) -> str:
    header = "| case | implementation | median, s | min to max, s | speedup | extra memory, GB |\n"
    rows = (
        f"| {row.case} | {row.contender} | {row.seconds:.4g} | {row.spread[0]:.4g} to "
        f"{row.spread[1]:.4g} | {row.ratio:.2f} | {row.memory / 1e9:.2f} |\n"
        for row in timings
    )
    return header + "| --- " * 6 + "|\n" + "".join(rows)


def save_report(timings: list[Timing], output_directory: Path) -> None:
    machine = {
        "system": platform.platform(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "torch": torch.__version__,
    }
    rows = [asdict(timing) for timing in timings]
    write_json(output_directory / "speed.json", {"machine": machine, "timings": rows}, OUTPUT_KIND)
    write_text(output_directory / "speed.md", format_markdown(timings), OUTPUT_KIND)
    figure = Figure(figsize=(9, 1 + 0.22 * len(timings)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="seconds")
    cases = list(dict.fromkeys(timing.case for timing in timings))
    colours = [f"C{cases.index(timing.case) % 10}" for timing in timings]
    labels = [f"{timing.case}: {timing.contender}" for timing in timings]
    axes.barh(labels, [timing.seconds for timing in timings], color=colours)
    axes.invert_yaxis()
    axes.tick_params(labelsize=8)
    with atomic_write(output_directory / "speed.png", OUTPUT_KIND) as temp_path:
        figure.savefig(temp_path, format="png")

"""Write the timings as JSON, a Markdown table and a bar chart."""

import io
import os
import platform
from dataclasses import asdict
from pathlib import Path

import torch
from matplotlib.figure import Figure
from PIL import Image

from styleflow.images.output import is_own_image, save_image
from styleflow.storage.checksums import write_text_with_checksum
from styleflow.storage.files import write_json
from styleflow.storage.outputs import Recognizer, is_recognized
from styleflow.storage.recognizers import match_json, match_text

from .timing import Timing

_is_timings_file = match_json("machine", "timings")


def list_report_files(output_directory: Path) -> dict[Path, Recognizer]:
    return {
        output_directory / "speed.json": _is_timings_file,
        output_directory / "speed.md": match_text(r"\A\| case \| contender \| seconds \|"),
        output_directory / "speed.png": _is_own_chart,
    }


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
    write_json(output_directory / "speed.json", {"machine": machine, "timings": rows})
    write_text_with_checksum(output_directory / "speed.md", format_markdown(timings))
    figure = Figure(figsize=(9, 1 + 0.22 * len(timings)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="seconds")
    cases = list(dict.fromkeys(timing.case for timing in timings))
    colours = [f"C{cases.index(timing.case) % 10}" for timing in timings]
    labels = [f"{timing.case}: {timing.contender}" for timing in timings]
    axes.barh(labels, [timing.seconds for timing in timings], color=colours)
    axes.invert_yaxis()
    axes.tick_params(labelsize=8)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    with Image.open(buffer) as chart:
        save_image(chart, output_directory / "speed.png")


def _is_own_chart(path: Path) -> bool:
    """The first release saved a plain Matplotlib PNG, which only its speed.json identifies."""
    with Image.open(path) as image:
        is_plain_chart = image.info.get("Software", "").startswith("Matplotlib")
    if is_plain_chart:
        return is_recognized(path.with_suffix(".json"), _is_timings_file)
    return is_own_image(path)

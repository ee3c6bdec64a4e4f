"""Locations of the repository, the example images and the optional ComfyUI checkout."""

from pathlib import Path

from benchmarks.comfyui import find_comfyui

REPOSITORY_ROOT = Path(__file__).parents[2]
EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "styleflow" / "assets" / "examples"
SEED_PATH = EXAMPLES_DIRECTORY / "seeds" / "striped-top.png"
OTHER_SEED_PATH = EXAMPLES_DIRECTORY / "seeds" / "rust-sweater.png"
COMFYUI_DIRECTORY = find_comfyui()

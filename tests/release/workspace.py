"""Locate and copy the release fixtures, and run commands on them in-process."""

import importlib
import json
import shutil
from pathlib import Path

from accelerate.state import AcceleratorState
from PIL import Image

from tests.support.synthetic_data import max_pixel_diff

FIXTURES_DIRECTORY = Path(__file__).parent / "fixtures"
PIXEL_TOLERANCE = 2
# Where a format stores absolute paths, the fixture has this prefix instead of its directory.
PATH_PREFIX = "/fixtures"


def read_json(path):
    return json.loads(Path(path).read_bytes())


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def copy_fixtures(destination):
    shutil.copytree(FIXTURES_DIRECTORY, destination, dirs_exist_ok=True)
    for path in destination.rglob("split.jsonl"):
        text = path.read_text(encoding="utf-8")
        path.write_text(text.replace(PATH_PREFIX, destination.as_posix()), encoding="utf-8")


def run_command(package, *arguments):
    """Equivalent to `python -m PACKAGE ARGUMENTS`."""
    try:
        importlib.import_module(f"{package}.__main__").main(list(map(str, arguments)))
    finally:
        # accelerate keeps its state for the life of the process; each command is a new run.
        AcceleratorState._reset_state(reset_partial_state=True)


def assert_matches_fixture(actual_image, fixture_name):
    with Image.open(FIXTURES_DIRECTORY / fixture_name) as expected_image:
        assert actual_image.size == expected_image.size
        assert max_pixel_diff(actual_image, expected_image) <= PIXEL_TOLERANCE

"""The built wheel is complete and runs outside the checkout."""

import os
import zipfile

from PIL import Image

from styleflow.adapter.serialization import MINI_PATH, load_config
from tests.support.processes import run_module


def test_wheel_generates_an_image_outside_the_checkout(directory):
    build = run_module("hatchling", "build", "--target", "wheel", "--directory", directory)
    assert build.returncode == 0, build.stderr
    with zipfile.ZipFile(next(directory.glob("*.whl"))) as wheel:
        wheel.extractall(directory / "site")
        names = set(wheel.namelist())
    packages = {name.split("/")[0] for name in names if "dist-info" not in name}
    assert packages == {"styleflow", "trainer", "evaluation"}
    assert {"trainer/recipes/paper.yaml", "evaluation/templates/report.html"} <= names

    arguments = "examples/seeds/striped-top.png", "blue jeans", "-o", "out.png", "--steps", 2
    env = os.environ | {"PYTHONPATH": str(directory / "site")}
    result = run_module("styleflow", *arguments, cwd=directory, env=env)
    assert result.returncode == 0, result.stderr
    assert Image.open(directory / "out.png").size == load_config(MINI_PATH).default_size

    result = run_module("evaluation", "speed", cwd=directory, env=env)
    assert result.returncode == 1
    assert "from the root of a checkout" in result.stderr

import subprocess
import sys

import pytest

from tests.support.paths import REPOSITORY_ROOT

COMMANDS = [
    "styleflow",
    "styleflow explore",
    "styleflow again",
    "styleflow match",
    "styleflow board",
    "styleflow outfit",
    "styleflow recolour",
    "styleflow score",
    "trainer",
    "trainer distill",
    "trainer enrich",
    "evaluation",
    "evaluation compare",
    "evaluation speed",
    "evaluation study",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_imports_neither_torch_nor_scipy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", *command.split(), "--help"]
    result = subprocess.run(arguments, cwd=REPOSITORY_ROOT, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr[-2000:]
    assert "usage" in result.stdout
    assert " torch\n" not in result.stderr
    assert " scipy\n" not in result.stderr

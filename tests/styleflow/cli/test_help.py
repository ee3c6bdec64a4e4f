import subprocess
import sys

from styleflow.__main__ import _SUBCOMMAND_NAMES
from tests.support.paths import REPOSITORY_ROOT

COMMANDS = [
    "styleflow",
    *(f"styleflow {name}" for name in _SUBCOMMAND_NAMES),
    "trainer",
    "trainer distill",
    "trainer enrich",
    "evaluation",
    "evaluation compare",
    "evaluation speed",
    "evaluation study",
]
SCRIPT = """
import contextlib, importlib, sys

for command in sys.argv[1:]:
    package, *arguments = command.split()
    with contextlib.suppress(SystemExit):
        importlib.import_module(f"{package}.__main__").main([*arguments, "--help"])
    assert not {"torch", "scipy"} & sys.modules.keys(), command
"""


def test_help_imports_neither_torch_nor_scipy():
    arguments = [sys.executable, "-c", SCRIPT, *COMMANDS]
    result = subprocess.run(arguments, cwd=REPOSITORY_ROOT, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr[-2000:]
    assert result.stdout.count("usage:") == len(COMMANDS)

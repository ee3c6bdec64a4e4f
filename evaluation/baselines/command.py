"""`python -m evaluation baseline`"""

from styleflow.cli.common import parse_arguments, require_extra

from .config import BaselineConfig
lazy from .run import run_baseline  # imports PyTorch, which would slow down --help


def main(arguments: list[str]) -> None:
    config = parse_arguments(BaselineConfig, "evaluation baseline", arguments)
    with require_extra("evaluation"):
        run_baseline(config)

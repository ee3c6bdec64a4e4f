"""`python -m evaluation`"""

from pathlib import Path

from styleflow.cli.common import dispatch_subcommand, parse_arguments, require_extra, run_main
from styleflow.errors import StyleFlowError

from .config import EvaluationConfig

_SUBCOMMANDS = {
    "baseline": "evaluation.baselines.command",
    "compare": "evaluation.compare.command",
    "speed": "benchmarks.command",
    "study": "evaluation.study.command",
}
_BENCHMARK_PATH = Path(__file__).parents[1] / "benchmarks" / "command.py"


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["speed"] and not _BENCHMARK_PATH.is_file():
        raise StyleFlowError(
            "The installed package does not include the speed benchmark. "
            "Run `python -m evaluation speed` from the root of a checkout of StyleFlow."
        )
    dispatch_subcommand(arguments, _SUBCOMMANDS, default=_run_default_command)


def _run_default_command(arguments: list[str]) -> None:
    config = parse_arguments(EvaluationConfig, "evaluation", arguments)
    with require_extra("evaluation"):
        from .run import run_evaluation  # imports PyTorch, which would slow down --help

        run_evaluation(config)


if __name__ == "__main__":
    run_main(main)

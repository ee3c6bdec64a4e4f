"""`python -m evaluation`"""

from styleflow.cli.common import dispatch_subcommand, parse_arguments, require_extra, run_main

from .config import EvaluationConfig

_SUBCOMMANDS = {name: f"evaluation.{name}.command" for name in ("compare", "speed", "study")}


def main(arguments: list[str]) -> None:
    dispatch_subcommand(arguments, _SUBCOMMANDS, default=_run_default_command)


def _run_default_command(arguments: list[str]) -> None:
    config = parse_arguments(EvaluationConfig, "evaluation", arguments)
    with require_extra("evaluation"):
        from .run import run_evaluation  # imports PyTorch, which would slow down --help

        run_evaluation(config)


if __name__ == "__main__":
    run_main(main)

"""Entry point of `python -m trainer`."""

from styleflow.cli import common as cli

from .command import parse_train_arguments

_SUBCOMMANDS = {
    "distill": "trainer.distill",
    "enrich": "trainer.enrich.command",
    "score": "trainer.score.command",
}


def main(arguments: list[str]) -> None:
    cli.dispatch_subcommand(arguments, _SUBCOMMANDS, default=_run_default_command)


def _run_default_command(arguments: list[str]) -> None:
    args = parse_train_arguments(arguments, "trainer")
    with cli.require_extra("train"):
        from .train import train  # imports PyTorch, which would slow down --help
    train(args)


if __name__ == "__main__":
    cli.run_main(main)

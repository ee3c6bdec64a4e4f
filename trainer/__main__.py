"""Entry point of `python -m trainer`."""

from styleflow.cli import common as cli

from .command import run_training

_SUBCOMMANDS = {
    "distill": "trainer.distill",
    "enrich": "trainer.enrich.command",
    "score": "trainer.score.command",
}


def main(arguments: list[str]) -> None:
    cli.dispatch_subcommand(arguments, _SUBCOMMANDS, default=run_training)


if __name__ == "__main__":
    cli.run_main(main)

"""Entry point of `python -m styleflow`."""

from .cli import generate
from .cli.common import dispatch_subcommand, run_main
from .runtime.process import skip_teardown

_SUBCOMMAND_NAMES = (
    *("outfit", "explore", "edit", "again", "finish", "cutout", "recolour", "board"),
    *("match", "score", "recommend", "gaps"),
)
_SUBCOMMANDS = {name: f"styleflow.cli.{name}" for name in _SUBCOMMAND_NAMES}


def main(arguments: list[str]) -> None:
    dispatch_subcommand(arguments, _SUBCOMMANDS, default=generate.main)


if __name__ == "__main__":
    with skip_teardown():
        run_main(main)

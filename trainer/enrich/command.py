"""The entry point of `python -m trainer enrich`."""

from styleflow.cli.common import parse_arguments, require_extra

from .config import EnrichArgs


def main(arguments: list[str]) -> None:
    args = parse_arguments(EnrichArgs, "trainer enrich", arguments)
    with require_extra("train"):
        from .enrichment import enrich_pairs
    enrich_pairs(args)

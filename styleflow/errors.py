"""Errors that are reported to users without a traceback."""

from collections.abc import Iterable


class StyleFlowError(ValueError):
    """Invalid input. The message names the file or parameter, the cause and the remedy."""


def format_omissions(errors: Iterable[str]) -> list[str]:
    """Return a line for each input that was skipped because of an error."""
    return [f"Left out: {error}" for error in dict.fromkeys(errors)]

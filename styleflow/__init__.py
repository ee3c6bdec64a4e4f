"""StyleFlow: from a garment image and an instruction to a garment that goes with it."""

from typing import TYPE_CHECKING

from .errors import StyleFlowError

if TYPE_CHECKING:
    from .pipeline import StyleFlow

__all__ = ["StyleFlow", "StyleFlowError"]
__version__ = "0.3.0.dev0"


def __getattr__(name: str) -> "type[StyleFlow]":
    # Imported lazily, so that `--help` is fast and the nodes never import diffusers.
    if name == "StyleFlow":
        from .pipeline import StyleFlow

        return StyleFlow
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

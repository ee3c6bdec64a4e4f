"""Re-render a draft at a higher resolution, with the draft as the model's reference image."""

from typing import TYPE_CHECKING

from ..config.sizes import MAX_SIDE
from ..errors import StyleFlowError
from ..images.io import ImageInput
from ..metadata.instruction import read_stored_instruction

if TYPE_CHECKING:  # the module imports PyTorch, which would slow down --help
    from ..models.base import ModelFamily

_UNKNOWN_GARMENT = "the same garment"


def get_finish_template(family: "ModelFamily", has_adapter: bool) -> str:
    """An adapter is rejected, since it is trained to generate a different garment."""
    if has_adapter or not family.spec.finish_template:
        raise StyleFlowError(
            f"finish needs klein without an adapter, got {family.name}"
            f"{' with an adapter' if has_adapter else ''}. Set model to klein, and omit adapter."
        )
    return family.spec.finish_template


def apply_finish_defaults(options: dict[str, object], template: str) -> dict[str, object]:
    """A reference shares the output's coordinates unscaled, so it must have the output's size."""
    defaults = {"prompt_template": template, "reference_size": MAX_SIDE}  # capped at the output's
    return options | {name: value for name, value in defaults.items() if not options.get(name)}


def read_instruction(draft: ImageInput) -> str:
    """Return the instruction that generated `draft`, or a neutral phrase if none is stored."""
    return read_stored_instruction(draft) or _UNKNOWN_GARMENT

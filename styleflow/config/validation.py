"""The base class of validated settings."""

from collections.abc import Callable
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_serializer


class FrozenModel(BaseModel):
    """Validated and immutable; an unknown field is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    omit_if_unset: ClassVar[tuple[str, ...]] = ()  # keys that format version 1 lacks

    @model_serializer(mode="wrap")
    def _omit_unset_keys(self, serialize: Callable[[BaseModel], dict]) -> dict:
        fields = serialize(self).items()
        return {key: value for key, value in fields if value or key not in self.omit_if_unset}


def format_validation_error(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, detail['loc'])) or 'content'}: "
        + ("unknown field" if detail["type"] == "extra_forbidden" else detail["msg"])
        for detail in error.errors()[:5]
    )

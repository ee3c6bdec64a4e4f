"""The look state: every choice for each piece. Python, the command and the node share it."""

from typing import Annotated, Literal

from pydantic import Field, ValidationError, field_validator

from ..board.document import MAX_LOOKS, MAX_PIECES
from ..config.validation import FrozenModel, format_validation_error
from ..errors import StyleFlowError
from ..text.slots import Slot

_Attempt = Annotated[int, Field(ge=0, le=10**6)]


class LookPiece(FrozenModel):
    """The source is `image`, or else `product`, or else `words`. The seed has none of them."""

    words: str = ""
    attempt: _Attempt = 0  # selects the noise for `words`
    last_attempt: _Attempt = 0  # the highest one that the editor has shown
    image: str = ""  # a path
    product: str = ""  # an id in the catalogue
    colour: str = ""  # a name or a hex value
    fabric: str = ""  # the path of a swatch; it replaces `colour`
    label: str = ""

    @property
    def is_seed(self) -> bool:
        return not (self.words or self.image or self.product)

    @property
    def is_generated(self) -> bool:
        return bool(self.words) and not (self.image or self.product)


Look = Annotated[list[LookPiece], Field(min_length=1, max_length=MAX_PIECES)]


class LookState(FrozenModel):
    format_version: Literal[1] = 1
    seed_slot: Slot | None = None  # the looks do not apply to a seed in another slot
    looks: Annotated[list[Look], Field(max_length=MAX_LOOKS)] = []

    @field_validator("looks")
    @classmethod
    def _check_seeds(cls, looks: list[Look]) -> list[Look]:
        if any(piece.is_seed != (i == 0) for look in looks for i, piece in enumerate(look)):
            raise ValueError("a look starts with the seed, {}, and each other piece has a source")
        return looks

    @classmethod
    def parse(cls, content: str | bytes, name: str = "state") -> "LookState":
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise StyleFlowError(
                f"{name} is not a look state ({format_validation_error(error)}). Correct it, "
                "clear it, or update StyleFlow."
            ) from None

    def serialize(self, indent: int | None = None) -> str:
        return self.model_dump_json(exclude_defaults=True, indent=indent)

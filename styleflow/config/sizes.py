"""Validation and selection of image sizes."""

import math
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from ..errors import StyleFlowError

MIN_SIDE, MAX_SIDE, SIZE_MULTIPLE = 64, 2048, 16  # in pixels
SideLength = Annotated[int, Field(ge=MIN_SIDE, le=MAX_SIDE, multiple_of=SIZE_MULTIPLE)]
Size = tuple[int, int]  # (width, height) in pixels
EMBEDDING_LOAD_SIDE = 448  # twice SigLIP's input resolution


def check_size(size: Size, name: str = "size") -> None:
    if not all(MIN_SIDE <= side <= MAX_SIDE and side % SIZE_MULTIPLE == 0 for side in size):
        raise StyleFlowError(
            f"{name}: the sides must be multiples of {SIZE_MULTIPLE} from {MIN_SIDE} to "
            f"{MAX_SIDE}, got {size[0]}x{size[1]}."
        )


def find_nearest_size(sizes: Sequence[Size], aspect_ratio: float) -> Size:
    """Return the size whose width / height is nearest to `aspect_ratio`; on a tie, the largest."""
    return min(sizes, key=lambda size: (abs(math.log(size[0] / size[1] / aspect_ratio)), -size[0]))

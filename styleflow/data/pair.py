"""A seed image, a target image, and the instructions that describe the target."""

from dataclasses import dataclass

from ..text.instructions import DETAIL_LEVELS, DetailLevel

SPLITS = ("train", "valid", "test")


@dataclass(slots=True)
class SourceCells:
    fields: dict[str, str]  # by field name
    unused: dict[str, str]  # verbatim, by header


@dataclass(slots=True)
class Pair:
    seed: str  # absolute path
    target: str  # absolute path
    dataset: str
    source: str  # path of the table that lists the pair
    row: int  # line number in `source`
    high: str = ""  # high, medium, low and template: the instruction at each detail level
    medium: str = ""
    low: str = ""
    template: str = ""
    category: str = ""
    group: str = ""  # pairs of one group are assigned to the same split
    split: str = ""
    id: str = ""  # valid in a file name; equal only for pairs of the same two images
    default_split: str = ""  # the split that the table's name states
    cells: SourceCells | None = None  # only with load_pairs(keep_cells=True)

    @property
    def origin(self) -> str:
        return f"{self.source}, row {self.row}"

    def get_instructions(self) -> dict[DetailLevel, str]:
        return {level: text for level in DETAIL_LEVELS if (text := getattr(self, level))}

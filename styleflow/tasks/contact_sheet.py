"""Render the cells of a grid as paginated contact sheets."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps

from ..images.grid import add_caption, make_grid
from ..images.io import load_image

_MAX_SHEET_CELLS = 256
_MAX_SHEET_COLUMNS = 8
_MAX_TILE_SIDE = 256
Tile = tuple[Path, str, str]  # (image path, caption, footer)


@dataclass(frozen=True)
class SheetLayout:
    """Wraps each seed's cells into lines, between instructions if possible."""

    instruction_count: int
    variant_count: int

    @property
    def cells_per_line(self) -> int:
        max_cell_count = _MAX_SHEET_COLUMNS // self.variant_count * self.variant_count
        return min(max_cell_count or _MAX_SHEET_COLUMNS, self._cells_per_seed)

    def count_sheets(self, seed_count: int) -> int:
        lines_per_seed = math.ceil(self._cells_per_seed / self.cells_per_line)
        return math.ceil(seed_count * lines_per_seed / self._lines_per_sheet)

    def render_sheets(self, rows: Sequence[Sequence[Tile]]) -> Iterator[Image.Image]:
        """Each of `rows` is [seed, *cells]. The seed is repeated at the start of every line."""
        width = self.cells_per_line
        starts = range(1, self._cells_per_seed + 1, width)
        lines = [[row[0], *row[start : start + width]] for row in rows for start in starts]
        for start in range(0, len(lines), self._lines_per_sheet):
            tiles = []
            for line in lines[start : start + self._lines_per_sheet]:
                tiles += [_render_tile(*tile) for tile in line]
                tiles += [Image.new("RGB", (1, 1), "white")] * (width + 1 - len(line))
            yield make_grid(tiles, width + 1, padding=8)

    @property
    def _cells_per_seed(self) -> int:
        return self.instruction_count * self.variant_count

    @property
    def _lines_per_sheet(self) -> int:
        return _MAX_SHEET_CELLS // self.cells_per_line


def _render_tile(path: Path, caption: str, footer: str) -> Image.Image:
    image = load_image(path)
    if max(image.size) > _MAX_TILE_SIDE:
        image = ImageOps.contain(image, (_MAX_TILE_SIDE, _MAX_TILE_SIDE))
    return add_caption(image, caption, footer, max_lines=2)

"""Generate a grid of seeds x instructions x variants, with contact sheets and a manifest.

A cell's file name includes a hash of its metadata, so a rerun generates only the missing cells.
"""

import itertools
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from PIL import Image

from ..batching import ProgressCallback
from ..errors import StyleFlowError
from ..examples import find_input_path
from ..images.io import ImageInput, get_image_name, list_product_files
from ..images.output import save_image
from ..metadata.png import attach_png_text
from ..storage.files import lock_directory
from ..storage.outputs import InputPaths
from .cells import CellGenerator, check_best_of
from .contact_sheet import SheetLayout, Tile
from .grid_directory import GRID_KIND, GridDirectory, ManifestRow

MAX_CELLS = 100_000
NamedSeed = tuple[str, ImageInput]  # the name is relative to the directory that lists it, if any


@dataclass
class ExploreRequest:
    seeds: Sequence[ImageInput]  # images, files, or directories of files
    instructions: Sequence[str]
    output_directory: Path
    _: KW_ONLY
    variants: int = 1
    noise_seed: int = 0  # every seed uses the same noise seeds, so that rows are comparable
    best_of: int = 1
    overwrite: bool = False
    max_cells: int = MAX_CELLS

    @property
    def layout(self) -> SheetLayout:
        return SheetLayout(len(self.instructions), self.variants)

    def check(self, other_inputs: InputPaths = ()) -> tuple[list[NamedSeed], list[Path]]:
        """Check the size of the grid and its outputs. Return the seeds and the non-image files."""
        check_best_of(self.best_of)
        seeds, non_image_paths = _collect_seeds(self.seeds, self.output_directory)
        cell_count = len(seeds) * len(self.instructions) * self.variants
        if not 1 <= cell_count <= self.max_cells:
            raise StyleFlowError(
                f"A grid must have 1 to {self.max_cells:,} cells, got {cell_count:,}: {len(seeds)} "
                f"seeds x {len(self.instructions)} instructions x {self.variants} variants."
            )
        inputs = [get_image_name(source, "") for _, source in seeds]
        GridDirectory(self.output_directory).check_outputs(
            self.layout.count_sheets(len(seeds)), [*inputs, *other_inputs], self.overwrite
        )
        return seeds, non_image_paths


@dataclass
class ExploreResult:
    cells: list[Path] = field(default_factory=list)
    sheets: list[Path] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # one message for each skipped input file


def parse_instruction_lines(text: str) -> list[str]:
    return list(dict.fromkeys(line.strip() for line in text.splitlines() if line.strip()))


def run_exploration(
    request: ExploreRequest, generator: CellGenerator, on_progress: ProgressCallback | None = None
) -> ExploreResult:
    """Generate the missing cells."""
    generator.check_instructions(request.instructions)
    seeds, non_image_paths = request.check()
    cell_count = len(seeds) * len(request.instructions) * request.variants
    directory, result = GridDirectory(request.output_directory), ExploreResult()
    noise_seeds = [request.noise_seed + i * request.best_of for i in range(request.variants)]
    cell_rows: list[ManifestRow] = []
    error_rows: list[ManifestRow] = []
    tile_rows: list[list[Tile]] = []
    with lock_directory(directory.path):
        try:
            for name, source in seeds:
                try:
                    seed = generator.prepare_seed(source, name)
                except StyleFlowError as error:
                    result.errors.append(str(error))
                    error_rows.append({"seed": name, "problem": str(error)})
                    continue
                tile_rows.append([(directory.save_seed(seed.image), seed.name, "")])
                cells = [
                    generator.plan_cell(seed, text, noise_seed, request.best_of, directory)
                    for text, noise_seed in itertools.product(request.instructions, noise_seeds)
                ]
                for path, metadata in generator.complete_cells(seed, cells):
                    directory.record_image(path)
                    result.cells.append(path)
                    cell_rows.append(dict(metadata, file=path.name, seed=name))
                    footer = f"noise_seed {metadata.noise_seed}"
                    tile_rows[-1].append((path, metadata.instruction, footer))
                    if on_progress:
                        on_progress(len(result.cells), cell_count)
        finally:
            directory.update_manifest(cell_rows, error_rows)
        if not tile_rows:
            raise StyleFlowError(f"No seed could be read. {result.errors[0]}")
        for index, sheet in enumerate(request.layout.render_sheets(tile_rows)):
            result.sheets.append(directory.get_sheet_path(index))
            save_image(attach_png_text(sheet, generator.png_text), result.sheets[-1], GRID_KIND)
        directory.remove_stale_outputs(r"sheet-\d+\.png", GRID_KIND, result.sheets)
    result.errors += [f"{path} is not an image." for path in non_image_paths]
    return result


def _collect_seeds(
    sources: Sequence[ImageInput], output_directory: Path
) -> tuple[list[NamedSeed], list[Path]]:
    seeds: list[NamedSeed] = []
    non_image_paths = []
    for index, source in enumerate(sources, 1):
        if isinstance(source, Image.Image):
            seeds.append((f"seed {index}", source))
        elif not (path := find_input_path(Path(source))).is_dir():
            seeds.append((path.name, path))
        else:
            directory = path.resolve()
            image_names, other_names = list_product_files(directory, output_directory)
            seeds += [(name, directory / name) for name in image_names]
            non_image_paths += [directory / name for name in other_names]
    return seeds, non_image_paths

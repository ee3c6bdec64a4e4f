"""Generate a grid of seeds x instructions x variants, with contact sheets and a manifest.

A cell's file name includes a hash of its metadata, so a rerun generates only the missing cells.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from ..batching import ProgressCallback
from ..errors import StyleFlowError
from ..images.io import ImageInput, get_image_name, list_image_files
from ..images.output import save_image
from ..metadata.png import attach_png_text
from ..storage.files import lock_directory
from ..storage.outputs import InputPaths
from .cells import Cell, CellGenerator, PreparedSeed, check_best_of
from .contact_sheet import SheetLayout, Tile
from .grid_directory import GRID_KIND, MANIFEST_FILENAME, GridDirectory, ManifestRow

MAX_CELLS = 100_000


@dataclass
class SeedCollection:
    # The name is relative to the directory in which the seed was found, if any.
    named_sources: list[tuple[str, ImageInput]] = field(default_factory=list)
    non_image_paths: list[Path] = field(default_factory=list)


@dataclass
class ExploreResult:
    cells: list[Path] = field(default_factory=list)
    sheets: list[Path] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # one message for each skipped input file


@dataclass
class ExploreGrid:
    instructions: Sequence[str]
    variants: int
    noise_seed: int  # every seed uses the same noise seeds, so that rows are comparable
    best_of: int = 1

    def plan_cells(
        self, generator: CellGenerator, seed: PreparedSeed, directory: GridDirectory
    ) -> Iterator[Cell]:
        for instruction, variant in itertools.product(self.instructions, range(self.variants)):
            first = self.noise_seed + variant * self.best_of
            yield generator.plan_cell(
                seed, instruction, range(first, first + self.best_of), directory
            )


def parse_instruction_lines(text: str) -> list[str]:
    return list(dict.fromkeys(line.strip() for line in text.splitlines() if line.strip()))


def plan_exploration(
    sources: Sequence[ImageInput],
    layout: SheetLayout,
    output_directory: Path,
    overwrite: bool,
    other_inputs: InputPaths = (),
    max_cells: int = MAX_CELLS,
) -> SeedCollection:
    """Find the seeds, and check the size of the grid and its outputs. No model is needed."""
    seeds = _collect_seeds(sources, output_directory)
    seed_count = len(seeds.named_sources)
    cell_count = seed_count * layout.instruction_count * layout.variant_count
    if not 1 <= cell_count <= max_cells:
        raise StyleFlowError(
            f"A grid must have 1 to {max_cells:,} cells, got {cell_count:,}: {seed_count} seeds "
            f"x {layout.instruction_count} instructions x {layout.variant_count} variants."
        )
    inputs = [source for _, source in seeds.named_sources if not isinstance(source, Image.Image)]
    sheet_count = layout.count_sheets(seed_count)
    GridDirectory(output_directory).check_outputs(sheet_count, [*inputs, *other_inputs], overwrite)
    return seeds


def run_exploration(
    grid: ExploreGrid,
    seeds: Sequence[ImageInput],
    output_directory: Path,
    generator: CellGenerator,
    on_progress: ProgressCallback | None = None,
    max_cells: int = MAX_CELLS,
    overwrite: bool = False,
) -> ExploreResult:
    """Generate the missing cells. Each of `seeds` is an image, a file or a directory of files."""
    check_best_of(grid.best_of)
    generator.check_instructions(grid.instructions)
    layout = SheetLayout(len(grid.instructions), grid.variants)
    collection = plan_exploration(seeds, layout, output_directory, overwrite, max_cells=max_cells)
    cell_count = len(collection.named_sources) * len(grid.instructions) * grid.variants
    directory, result = GridDirectory(output_directory), ExploreResult()
    cell_rows: list[ManifestRow] = []
    error_rows: list[ManifestRow] = []
    tile_rows: list[list[Tile]] = []
    with lock_directory(output_directory):
        try:
            for name, source in collection.named_sources:
                try:
                    seed = generator.prepare_seed(source, name)
                except StyleFlowError as error:
                    result.errors.append(str(error))
                    error_rows.append({"seed": name, "problem": str(error)})
                    continue
                tile_rows.append([(directory.save_seed(seed.image), seed.name, "")])
                cells = list(grid.plan_cells(generator, seed, directory))
                for path, metadata in generator.complete_cells(seed, cells):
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
        for index, sheet in enumerate(layout.render_sheets(tile_rows)):
            result.sheets.append(directory.get_sheet_path(index))
            save_image(attach_png_text(sheet, generator.png_text), result.sheets[-1], GRID_KIND)
    result.errors += [f"{path} is not an image." for path in collection.non_image_paths]
    return result


def _collect_seeds(sources: Sequence[ImageInput], output_directory: Path) -> SeedCollection:
    seeds = SeedCollection()
    for index, source in enumerate(sources, 1):
        if isinstance(source, Image.Image) or not Path(source).is_dir():
            seeds.named_sources.append((Path(get_image_name(source, f"seed {index}")).name, source))
            continue
        directory = Path(source).resolve()
        image_names, other_names = _list_input_files(directory, output_directory.resolve())
        seeds.named_sources += [(name, directory / name) for name in image_names]
        seeds.non_image_paths += [directory / name for name in other_names]
    return seeds


def _list_input_files(directory: Path, output_directory: Path) -> tuple[list[str], list[str]]:
    """Like `list_image_files`, without the files of this grid or of grids in subdirectories."""
    image_names, other_names = list_image_files(directory)
    manifest_names = [name for name in other_names if name.endswith(f"/{MANIFEST_FILENAME}")]
    grid_paths = {output_directory, *((directory / name).parent for name in manifest_names)}
    grids = [GridDirectory(path) for path in grid_paths]

    def is_input(name: str) -> bool:
        return not any(grid.is_output(directory / name) for grid in grids)

    # A directory that has only output, such as a grid's prepared seeds, was chosen deliberately.
    return list(filter(is_input, image_names)) or image_names, list(filter(is_input, other_names))

"""Generate cells: images that are saved under a hash of their settings, and so generated once."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from ..config.options import SamplingOptions
from ..errors import StyleFlowError
from ..images.io import ImageInput
from ..images.output import save_image
from ..metadata.png import ImageMetadata, attach_metadata
from ..storage.hashing import hash_pixels
from ..text.slots import Slot
from .generation import GenerationRequest, LatentSampler
from .grid_directory import GridDirectory

if TYPE_CHECKING:  # the module imports PyTorch, which would slow down --help
    from ..scoring.compatibility import GarmentScorer

MAX_BEST_OF = 16
Cell = dict[Path, ImageMetadata]  # the candidates, of which one is saved


@dataclass
class PreparedSeed:
    image: Image.Image
    name: str  # without a directory, since images are shared
    digest: str
    slot: Slot | None = None  # None: classified if an instruction needs it


@dataclass
class CellGenerator:
    sampler: LatentSampler
    options: SamplingOptions
    scorer: "GarmentScorer"
    png_text: Mapping[str, str] = field(default_factory=dict)  # more chunks for each saved image

    def __post_init__(self) -> None:
        self.config = self.sampler.config
        self.interpreter = self.sampler.create_interpreter(self.scorer.classify, self.options)

    def check_instructions(self, instructions: Iterable[str]) -> None:
        for text in dict.fromkeys(instructions):
            self.sampler.check_instruction(self.interpreter.preview(text).instruction)

    def prepare_seed(
        self, source: ImageInput, name: str, mask: ImageInput | None = None
    ) -> PreparedSeed:
        image = self.sampler.load_seed(source, mask, self.options)
        return PreparedSeed(image, Path(name).name, hash_pixels(image))

    def plan_cell(
        self,
        seed: PreparedSeed,
        text: str,
        first_noise_seed: int,
        best_of: int,
        directory: GridDirectory,
        group: str = "",
    ) -> Cell:
        interpretation = self.interpreter.interpret(text, seed.slot or seed.image)
        candidates = [
            ImageMetadata(
                **self.sampler.provenance,
                seed=seed.name,
                seed_digest=seed.digest,
                instruction=interpretation.instruction,
                noise_seed=noise_seed,
                best_of=best_of if best_of > 1 else None,
                options=interpretation.update_options(self.options),
            )
            for noise_seed in range(first_noise_seed, first_noise_seed + best_of)
        ]
        return {directory.get_cell_path(metadata, group): metadata for metadata in candidates}

    def complete_cells(
        self, seed: PreparedSeed, cells: Sequence[Cell], context: Sequence[Image.Image] = ()
    ) -> Iterator[tuple[Path, ImageMetadata]]:
        """Yield each cell's file. A missing one is the candidate that goes best with `context`.

        `context` defaults to the seed. It is read at each selection, so the caller may extend it.
        """
        saved_paths = [next(filter(Path.exists, cell), None) for cell in cells]
        missing = [cell for cell, path in zip(cells, saved_paths, strict=True) if not path]
        size = self.options.size or self.config.default_size
        requests = [
            GenerationRequest(seed.image, m.instruction, m.noise_seed, size=size, options=m.options)
            for cell in missing
            for m in cell.values()
        ]
        batches = self.sampler.sample_latents(requests, self.options)  # sampled on demand
        images = itertools.chain.from_iterable(map(self.sampler.decode_latents, batches))
        for cell, path in zip(cells, saved_paths, strict=True):
            if path is None:
                candidates = list(itertools.islice(images, len(cell)))
                index = self.scorer.select_best(candidates, context or [seed.image])
                path = list(cell)[index]
                save_image(attach_metadata(candidates[index], cell[path], self.png_text), path)
            yield path, cell[path]


def check_best_of(best_of: int) -> None:
    if not 1 <= best_of <= MAX_BEST_OF:
        raise StyleFlowError(f"best_of must be from 1 to {MAX_BEST_OF}, got {best_of}.")

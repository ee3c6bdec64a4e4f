"""The headless pipeline: the documented Python interface, on paths and PIL images."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image

from .batching import ProgressCallback, broadcast_batch_size, zip_broadcast
from .board.document import BoardSettings
from .board.page import PageFormat
from .catalog import Catalog
from .config.options import SamplingOptions, parse_options
from .config.sizes import Size
from .errors import StyleFlowError
from .generator import ImageGenerator
from .images import preprocessing
from .images.io import ImageInput, get_image_name
from .images.output import save_image
from .metadata.instruction import read_stored_instruction
from .metadata.png import read_metadata
from .models.registry import resolve_model_for_inference
from .runtime.devices import select_device
from .scoring.compatibility import GarmentScorer
from .storage.hashing import hash_pixels, hash_values
from .tasks.cells import CellGenerator
from .tasks.edit import EditRequest, edit_garment
from .tasks.explore import ExploreRequest, ExploreResult, run_exploration
from .tasks.finish import apply_finish_defaults, get_finish_template, read_instruction
from .tasks.generation import GenerationRequest
from .tasks.grid_directory import GridDirectory
from .tasks.look_state import LookState
from .tasks.outfit import OutfitResult, OutfitRunner
from .tasks.outfit_request import OutfitRequest


class StyleFlow:
    """A base model with its adapter. Create one with `StyleFlow.load`."""

    def __init__(self, generator: ImageGenerator, scorer: GarmentScorer | None = None) -> None:
        self.generator, self.config = generator, generator.config
        self.scorer = scorer or GarmentScorer(generator.sampler.device)

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = "mini",
        adapter: str | os.PathLike[str] | None = None,
        *,
        strength: float = 1.0,
        device: str | None = None,
        components: str | None = None,
        compile: bool = False,
        score: str | os.PathLike[str] | None = None,
    ) -> "StyleFlow":
        """`model` is mini, klein, klein-base, a file trained on Mini, or a FLUX path or hub id.

        `components` is the directory or hub id of the VAE and text encoders for a single file.
        `compile` makes steps faster, after compiling once for each image size and batch size.
        `score` is a compatibility score from `trainer score`, which `best_of` then uses.
        """
        torch_device = select_device(device)
        scorer = GarmentScorer(torch_device, score)  # rejects an invalid file before the model
        adapter_path = Path(adapter) if adapter else None
        family, loaded = resolve_model_for_inference(os.fspath(model), adapter_path, components)
        return cls(ImageGenerator(family, loaded, strength, torch_device, compile), scorer)

    def generate(
        self,
        seeds: ImageInput | Sequence[ImageInput],
        instructions: str | Sequence[str],
        noise_seed: int = 0,
        preset: str = "exact",
        *,
        count: int = 1,
        masks: ImageInput | Sequence[ImageInput | None] | None = None,
        start: ImageInput | Sequence[ImageInput] | None = None,
        redraw: ImageInput | Sequence[ImageInput] | None = None,
        references: Sequence[ImageInput] = (),
        on_progress: ProgressCallback | None = None,
        **options: object,
    ) -> list[Image.Image]:
        """Generate `count` images per seed and instruction; image i uses `noise_seed + i`.

        Lists are zipped, and a single value is broadcast. White in `masks` marks the seed's
        garment. `start` is an image to vary, and white in `redraw` marks the region of it that
        may change. klein also matches the garments in `references`, which all images share.
        `options` are the fields of `SamplingOptions`.
        """
        parsed = parse_options(preset=preset, **options)
        size = parsed.size or self.config.default_size
        if seeds is None:
            raise StyleFlowError("seeds is missing. Pass an image of the garment to match.")
        if start is None and redraw is not None:
            raise StyleFlowError("redraw requires an initial image. Pass start.")
        inputs = {"seeds": seeds, "instructions": instructions, "masks": masks}
        inputs |= {"start": start, "redraw": redraw}
        rows = zip_broadcast(**{name: _as_list(value) for name, value in inputs.items()})
        broadcast_batch_size(count=count * len(rows))
        reference_images = self._prepare_references(_as_list(references), parsed)
        requests: list[GenerationRequest] = []
        interpreter = self.generator.create_interpreter(self.scorer.classify, parsed)
        seed_key = None
        for source, text, mask, start_source, redraw_source in rows:
            if (id(source), id(mask)) != seed_key:  # prepare a repeated seed once
                seed_key = id(source), id(mask)
                seed = self.generator.load_seed(source, mask, parsed)
            seed_name = Path(get_image_name(source, "")).name
            if text == "" and start_source is not None:
                text = read_stored_instruction(start_source)
            interpretation = interpreter.interpret(text, seed)
            request = GenerationRequest(seed, interpretation.instruction, 0, seed_name, size=size)
            request.options = interpretation.update_options(parsed)
            request.references = reference_images
            if start_source is not None:
                image = preprocessing.load_garment_image(start_source)
                request.start = preprocessing.resize_and_pad(image, size, self.config.backdrop)
                if redraw_source is not None:
                    request.redraw = preprocessing.load_redraw_mask(redraw_source, image.size, size)
            for _ in range(count):
                requests.append(replace(request, noise_seed=noise_seed + len(requests)))
        return list(self.generator.generate_images(requests, parsed, on_progress=on_progress))

    def finish(
        self,
        images: ImageInput | Sequence[ImageInput],
        instructions: str | Sequence[str] | None = None,
        noise_seed: int = 0,
        **options: object,
    ) -> list[Image.Image]:
        """Re-render each draft in `images`, with itself as the reference image.

        `instructions` default to those stored in the drafts. `options` are as in `generate`.
        """
        template = get_finish_template(self.generator.family, self.generator.has_adapter)
        if instructions is None:
            instructions = [read_instruction(image) for image in _as_list(images)]
        options = apply_finish_defaults(options, template)
        return self.generate(images, instructions, noise_seed, **options)  # type: ignore[arg-type]

    def edit(
        self,
        image: ImageInput,
        instruction: str,
        source: str = "",
        noise_seed: int = 0,
        *,
        mask: ImageInput | None = None,
        **options: object,
    ) -> Image.Image:
        """Change what differs between `source` and `instruction`, and keep the rest of `image`.

        `source` defaults to the instruction stored in `image`. `options` are as in `generate`.
        """
        parsed = parse_options(**options)
        interpreter = self.generator.create_interpreter(self.scorer.classify, parsed)
        request = EditRequest(image, instruction, source, mask, noise_seed)
        return edit_garment(request, self.generator, interpreter, parsed)

    def explore(
        self,
        seeds: ImageInput | Sequence[ImageInput],
        instructions: str | Sequence[str],
        folder: str | os.PathLike[str],
        variants: int = 1,
        noise_seed: int = 0,
        on_progress: ProgressCallback | None = None,
        overwrite: bool = False,
        best_of: int = 1,
        **options: object,
    ) -> ExploreResult:
        """Generate every seed (or directory of seeds) with every instruction, into `folder`.

        Each cell is the one of `best_of` candidates that goes best with its seed.
        """
        request = ExploreRequest(
            _as_list(seeds),
            _as_list(instructions),
            Path(folder),
            variants=variants,
            noise_seed=noise_seed,
            best_of=best_of,
            overwrite=overwrite,
        )
        generator = self.create_cell_generator(parse_options(**options))
        return run_exploration(request, generator, on_progress)

    def outfit(
        self,
        seed: ImageInput,
        pieces: ImageInput | Sequence[ImageInput],
        output_directory: str | os.PathLike[str],
        count: int | None = None,
        noise_seed: int = 0,
        *,
        mask: ImageInput | None = None,
        best_of: int = 1,
        redo: Sequence[str] = (),
        export: Sequence[int] = (),
        complete: bool = True,
        state: LookState | None = None,
        title: str = "",
        captions: Sequence[str] = (),
        labels: Sequence[str] = (),
        page: PageFormat = "16:9",
        catalog: Catalog | None = None,
        finisher: "StyleFlow | None" = None,
        on_progress: ProgressCallback | None = None,
        overwrite: bool = False,
        **options: object,
    ) -> OutfitResult:
        """Complete `count` looks around `seed`, and save their pieces, boards and PDF.

        Each of `pieces` is an instruction or an image. Without instructions, the missing slots are
        filled, unless `complete` is False. `redo` lists pieces to generate again, as "LOOK:PIECE".
        `export` limits the PDF to those looks, numbered from 1. `finisher` is a klein that
        re-renders the generated pieces for the boards. `state`, such as an edited `result.state`,
        specifies each look, and `count` defaults to its number of looks, or to 1.
        """
        request = OutfitRequest(
            seed,
            _as_list(pieces),
            Path(output_directory),
            settings=BoardSettings(title, tuple(captions), tuple(labels), page),
            count=count,
            noise_seed=noise_seed,
            mask=mask,
            best_of=best_of,
            redo=_as_list(redo),
            export=export,
            complete=complete,
            state=state,
            overwrite=overwrite,
        )
        generator = self.create_cell_generator(parse_options(**options))
        finish = finisher.create_file_finisher() if finisher else None
        return OutfitRunner(request, generator, catalog, finish).run(on_progress)

    def again(
        self,
        picture: str | os.PathLike[str],
        seed: ImageInput | None = None,
        mask: ImageInput | None = None,
    ) -> Image.Image:
        """Regenerate a saved image from its metadata. An image from `explore` needs no `seed`."""
        metadata = read_metadata(Path(picture))
        if metadata.start_digest:
            raise StyleFlowError(f"{picture} was refined from another image. Use start instead.")
        if metadata.reference_digests:
            raise StyleFlowError(f"{picture} has further references. Use generate with them.")
        keys = {"adapter_digest", "strength"}
        if self.generator.family.spec.has_variants:  # they share adapters, or have none
            keys.add("model")
        if not metadata.model_dump(include=keys).items() <= self.generator.provenance.items():
            raise StyleFlowError(
                f"{picture} was generated by {metadata.adapter} at strength {metadata.strength} on "
                f"{metadata.model}, which is not what is loaded. Load that model and the same "
                "version of that adapter: training or an update may have replaced the file."
            )
        saved_seed = GridDirectory(Path(picture).parent).get_seed_path(metadata.seed_digest)
        source = saved_seed if seed is None and saved_seed.is_file() else seed
        image = None if source is None else self.generator.load_seed(source, mask, metadata.options)
        if image is None or hash_pixels(image) != metadata.seed_digest:
            raise StyleFlowError(
                f"{picture} was generated from the seed {metadata.seed or '(an in-memory image)'}. "
                "Pass that image as the seed, with its mask if it had one."
            )
        request = GenerationRequest(image, metadata.instruction, metadata.noise_seed, metadata.seed)
        request.size = metadata.options.size
        return next(self.generator.generate_images([request], metadata.options))

    def prepare(
        self,
        seed: ImageInput,
        mask: ImageInput | None = None,
        size: Size | None = None,
        reference_size: int | None = None,
    ) -> Image.Image:
        """Return the preprocessed seed image that the VAE encodes, for an output of `size`."""
        options = parse_options(reference_size=reference_size).model_copy(update={"size": size})
        return self.generator.load_seed(seed, mask, options)

    def create_cell_generator(self, options: SamplingOptions) -> CellGenerator:
        size = options.size or self.config.default_size
        self.generator.check_options(options, size, has_start=False)
        return CellGenerator(self.generator, options, self.scorer)

    def create_file_finisher(self) -> Callable[[Path], Path]:
        """Raise if this model cannot finish drafts."""
        get_finish_template(self.generator.family, self.generator.has_adapter)
        return self._finish_file

    def _finish_file(self, draft_path: Path) -> Path:
        """Save the finished image beside the draft, unless this model has already finished it."""
        path = draft_path.with_stem(
            f"{draft_path.stem}-{hash_values(self.generator.provenance)[:8]}"
        )
        if not path.exists():
            save_image(self.finish(draft_path)[0], path)
        return path

    def _prepare_references(
        self, references: list[ImageInput], options: SamplingOptions
    ) -> list[Image.Image]:
        max_count = self.generator.family.spec.max_references
        if len(references) > max_count:
            raise StyleFlowError(
                f"references has {len(references)} images, and {self.config.base} takes at most "
                f"{max_count} besides the seed. Only klein takes references."
            )
        return [self.generator.load_seed(image, None, options) for image in references]


def _as_list(value: object) -> list:
    return list(value) if isinstance(value, list | tuple) else [value]

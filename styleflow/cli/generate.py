"""`python -m styleflow SEED INSTRUCTION`"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from ..config.adapter import AdapterConfig
from ..config.options import SamplingOptions
from ..examples import resolve_example_path
from ..images.io import open_image
from ..images.output import check_image_outputs, list_numbered_paths, save_image
from ..text.instructions import check_instruction
from .common import NO_PREFIX, ModelArgs, OutputPath, Overwrite, parse_arguments, show_progress


@dataclass
class GenerateArgs:
    """Generate a product image of a garment that goes with the garment in the seed image.

    Subcommands, each with its own --help: outfit, explore, edit, again, finish, cutout, recolour,
    board, match, score, recommend and gaps.
    """

    seed_image: Positional[Path]
    """An image of the garment to match, such as examples/seeds/striped-top.png."""
    instruction: Positional[str]
    """The garment to generate, such as "blue wide-leg jeans"."""
    output: OutputPath
    """Output image path. Several variants are numbered: OUT-0.png, OUT-1.png."""
    count: Annotated[int, arg(aliases=["-n"])] = 1
    """Number of variants."""
    noise_seed: int = 0
    """Random seed of the first variant. Variant i uses noise_seed + i."""
    mask: Path | None = None
    """A mask that is white on the seed's garment. The masked seed is saved as OUT-seed.png."""
    start: Path | None = None
    """The initial image, for image-to-image generation."""
    redraw: Path | None = None
    """An inpainting mask that is white on the region of --start to regenerate."""
    references: tuple[Path, ...] = ()
    """For klein: up to 3 more garments to match, such as an outfit's earlier pieces."""
    overwrite: Overwrite = False
    model_args: Annotated[ModelArgs, NO_PREFIX] = field(default_factory=ModelArgs)
    options: Annotated[SamplingOptions, NO_PREFIX] = field(default_factory=SamplingOptions)


def main(arguments: list[str]) -> None:
    args = parse_arguments(GenerateArgs, "styleflow", arguments)
    seed, output = resolve_example_path(args.seed_image), args.output
    optional_paths = (args.mask, args.start, args.redraw)
    mask, start, redraw = (path and resolve_example_path(path) for path in optional_paths)
    references = [resolve_example_path(path) for path in args.references]
    input_paths = [path for path in (seed, mask, start, redraw, *references) if path]
    check_instruction(args.instruction, AdapterConfig())
    for path in input_paths:
        with open_image(path):
            pass  # rejects an invalid file before the model loads
    output_paths = list_numbered_paths(output, args.count)
    if mask:
        output_paths.append(output.with_name(f"{output.stem}-seed.png"))
    check_image_outputs(output_paths, "generate", input_paths, args.overwrite)

    pipeline = args.model_args.load_pipeline()
    sizes = args.options.size, args.options.reference_size
    masked_seeds = [pipeline.prepare(seed, mask, *sizes)] if mask else []
    with show_progress("Generating") as on_progress:
        images = pipeline.generate(
            seed,
            args.instruction,
            args.noise_seed,
            count=args.count,
            masks=mask,
            start=start,
            redraw=redraw,
            references=references,
            on_progress=on_progress,
            **dict(args.options),
        )
    for image, path in zip(images + masked_seeds, output_paths, strict=True):
        save_image(image, path, "generate")
        print(path)

"""`python -m styleflow SEED INSTRUCTION`"""

from dataclasses import dataclass
from typing import Annotated

from tyro.conf import Positional, arg

from ..config.adapter import AdapterConfig
from ..images.io import open_image
from ..images.output import check_image_outputs, list_numbered_paths, save_image
from ..text.instructions import check_instruction
from .common import InputPath, OutputPath, SamplingArgs, parse_arguments, show_progress


@dataclass
class GenerateArgs(SamplingArgs):
    """Generate a product image of a garment that goes with the garment in the seed image.

    Subcommands, each with its own --help: outfit, explore, edit, again, finish, cutout, recolour,
    board, match, score, recommend and gaps.
    """

    seed_image: Positional[InputPath]
    """An image of the garment to match, such as examples/seeds/striped-top.png."""
    instruction: Positional[str]
    """The garment to generate, such as "blue wide-leg jeans"."""
    output: OutputPath
    """Output image path. Several variants are numbered: OUT-0.png, OUT-1.png."""
    count: Annotated[int, arg(aliases=["-n"])] = 1
    """Number of variants."""
    noise_seed: int = 0
    """Random seed of the first variant. Variant i uses noise_seed + i."""
    mask: InputPath | None = None
    """A mask that is white on the seed's garment. The masked seed is saved as OUT-seed.png."""
    start: InputPath | None = None
    """The initial image, for image-to-image generation."""
    redraw: InputPath | None = None
    """An inpainting mask that is white on the region of --start to regenerate."""
    references: tuple[InputPath, ...] = ()
    """For klein: up to 3 more garments to match, such as an outfit's earlier pieces."""


def main(arguments: list[str]) -> None:
    args = parse_arguments(GenerateArgs, "styleflow", arguments)
    seed, mask, output = args.seed_image, args.mask, args.output
    input_paths = list(filter(None, [seed, mask, args.start, args.redraw, *args.references]))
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
            start=args.start,
            redraw=args.redraw,
            references=args.references,
            on_progress=on_progress,
            **dict(args.options),
        )
    for image, path in zip(images + masked_seeds, output_paths, strict=True):
        save_image(image, path, "generate")
        print(path)

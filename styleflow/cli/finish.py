"""`python -m styleflow finish`"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from ..config.options import SamplingOptions
from ..errors import StyleFlowError
from ..examples import resolve_example_path
from ..images.output import check_image_outputs, list_numbered_paths, save_image
from ..tasks.finish import get_finish_template, read_instruction
from .common import NO_PREFIX, ModelArgs, OutputPath, Overwrite, parse_arguments, show_progress


@dataclass
class FinishArgs:
    """Re-render drafts at 768x1024 with FLUX.2 klein, each with itself as the reference image."""

    images: Positional[tuple[Path, ...]]
    """The drafts, such as Mini's images of an outfit's pieces."""
    output: OutputPath
    """Output image path. Several images are numbered: OUT-0.png, OUT-1.png."""
    instructions: Annotated[tuple[str, ...], arg(aliases=["-i"])] = ()
    """The garment in each draft. By default, the instruction that is stored in its PNG."""
    noise_seed: int = 0
    """Random seed of the first image. Image i uses noise_seed + i."""
    overwrite: Overwrite = False
    model_args: Annotated[ModelArgs, NO_PREFIX] = field(default_factory=lambda: ModelArgs("klein"))
    options: Annotated[SamplingOptions, NO_PREFIX] = field(default_factory=SamplingOptions)


def main(arguments: list[str]) -> None:
    args = parse_arguments(FinishArgs, "styleflow finish", arguments)
    input_paths = [resolve_example_path(path) for path in args.images]
    stored_instructions = [read_instruction(path) for path in input_paths]  # also checks each file
    if len(args.instructions) not in (0, 1, len(input_paths)):
        raise StyleFlowError(
            f"-i has {len(args.instructions)} values for {len(input_paths)} images. "
            "Put each instruction in quotes."
        )
    output_paths = list_numbered_paths(args.output, len(input_paths))
    check_image_outputs(output_paths, "finish", input_paths, args.overwrite)

    from ..models.registry import resolve_model  # imports PyTorch, which would slow down --help

    model_args = args.model_args
    family, adapter = resolve_model(model_args.model, model_args.adapter, model_args.components)
    get_finish_template(family, adapter is not None)  # rejects other models before they download
    pipeline = model_args.load_pipeline()
    with show_progress("Finishing") as on_progress:
        images = pipeline.finish(
            input_paths,
            args.instructions or stored_instructions,
            args.noise_seed,
            on_progress=on_progress,
            **dict(args.options),
        )
    for image, path in zip(images, output_paths, strict=True):
        save_image(image, path, "finish")
        print(path)

"""`python -m styleflow finish`"""

from dataclasses import dataclass, field
from typing import Annotated

from tyro.conf import Positional, arg

from ..errors import StyleFlowError
from ..images.output import check_image_outputs, list_numbered_paths, save_image
from ..tasks.finish import get_finish_template, read_instruction
from .common import (
    NO_PREFIX,
    InputPath,
    ModelArgs,
    OutputPath,
    SamplingArgs,
    parse_arguments,
    show_progress,
)


@dataclass(kw_only=True)
class FinishArgs(SamplingArgs):
    """Re-render drafts at 768x1024 with FLUX.2 klein, each with itself as the reference image."""

    images: Positional[tuple[InputPath, ...]]
    """The drafts, such as Mini's images of an outfit's pieces."""
    output: OutputPath
    """Output image path. Several images are numbered: OUT-0.png, OUT-1.png."""
    instructions: Annotated[tuple[str, ...], arg(aliases=["-i"])] = ()
    """The garment in each draft. By default, the instruction that is stored in its PNG."""
    noise_seed: int = 0
    """Random seed of the first image. Image i uses noise_seed + i."""
    model_args: Annotated[ModelArgs, NO_PREFIX] = field(default_factory=lambda: ModelArgs("klein"))


def main(arguments: list[str]) -> None:
    args = parse_arguments(FinishArgs, "styleflow finish", arguments)
    stored_instructions = [read_instruction(path) for path in args.images]  # also checks each file
    if len(args.instructions) not in (0, 1, len(args.images)):
        raise StyleFlowError(
            f"-i has {len(args.instructions)} values for {len(args.images)} images. "
            "Put each instruction in quotes."
        )
    output_paths = list_numbered_paths(args.output, len(args.images))
    check_image_outputs(output_paths, "finish", args.images, args.overwrite)

    from ..models.registry import resolve_model  # imports PyTorch, which would slow down --help

    model_args = args.model_args
    family, adapter = resolve_model(model_args.model, model_args.adapter, model_args.components)
    get_finish_template(family, adapter is not None)  # rejects other models before they download
    pipeline = model_args.load_pipeline()
    with show_progress("Finishing") as on_progress:
        images = pipeline.finish(
            args.images,
            args.instructions or stored_instructions,
            args.noise_seed,
            on_progress=on_progress,
            **dict(args.options),
        )
    for image, path in zip(images, output_paths, strict=True):
        save_image(image, path, "finish")
        print(path)

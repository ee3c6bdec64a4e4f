"""`python -m styleflow explore`"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from ..config.options import SamplingOptions
from ..data.table_reader import TABLE_SUFFIXES, read_list
from ..examples import resolve_example_path
from ..tasks.contact_sheet import SheetLayout
from ..tasks.explore import parse_instruction_lines, plan_exploration
from .common import (
    NO_PREFIX,
    BestOf,
    ModelArgs,
    OutputPath,
    Overwrite,
    parse_arguments,
    print_omissions,
    show_progress,
)


@dataclass
class ExploreArgs:
    """Generate images for every seed and instruction. Rerun it to resume an interrupted grid."""

    seeds: Positional[tuple[Path, ...]]
    """Seed images, or directories of them."""
    instructions: Annotated[tuple[str, ...], arg(aliases=["-i"])]
    """Instructions, or a text file or table (.csv, .xlsx) with one per row."""
    output: OutputPath
    """Output directory for the images, sheet.png and manifest.csv."""
    variants: Annotated[int, arg(aliases=["-n"])] = 1
    """Number of images per seed and instruction."""
    noise_seed: int = 0
    """Random seed of the first variant. Variant i uses noise_seed + i."""
    best_of: BestOf = 1
    overwrite: Overwrite = False
    model_args: Annotated[ModelArgs, NO_PREFIX] = field(default_factory=ModelArgs)
    options: Annotated[SamplingOptions, NO_PREFIX] = field(default_factory=SamplingOptions)


def main(arguments: list[str]) -> None:
    args = parse_arguments(ExploreArgs, "styleflow explore", arguments)
    instruction_texts = map(_expand_instruction_argument, args.instructions)
    instructions = parse_instruction_lines("\n".join(instruction_texts))
    seeds = [resolve_example_path(path) for path in args.seeds]
    layout = SheetLayout(len(instructions), args.variants)
    plan_exploration(seeds, layout, args.output, args.overwrite, other_inputs=args.instructions)
    pipeline = args.model_args.load_pipeline()
    with show_progress("Generating") as on_progress:
        result = pipeline.explore(
            seeds,
            instructions,
            args.output,
            args.variants,
            args.noise_seed,
            on_progress=on_progress,
            overwrite=args.overwrite,
            best_of=args.best_of,
            **dict(args.options),
        )
    print_omissions(result.errors)
    print(f"{len(result.cells)} images; see {', '.join(map(str, result.sheets))}")


def _expand_instruction_argument(argument: str) -> str:
    """Return `argument`, or the entries of the file that it names, one per line."""
    path = Path(argument)
    if path.suffix.lower() in TABLE_SUFFIXES or (path.suffix and os.path.isfile(path)):
        return "\n".join(" ".join(entry.splitlines()) for entry in read_list(path))
    return argument

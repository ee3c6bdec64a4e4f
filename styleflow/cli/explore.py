"""`python -m styleflow explore`"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from ..data.table_reader import TABLE_SUFFIXES, read_list
from ..tasks.explore import ExploreRequest, parse_instruction_lines, run_exploration
from ..tasks.outfit_request import check_instruction_text
from .common import (
    BestOf,
    OutputPath,
    SamplingArgs,
    parse_arguments,
    print_omissions,
    show_progress,
)


@dataclass
class ExploreArgs(SamplingArgs):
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


def main(arguments: list[str]) -> None:
    args = parse_arguments(ExploreArgs, "styleflow explore", arguments)
    texts = [_expand_instruction_argument(text, args.output) for text in args.instructions]
    request = ExploreRequest(
        args.seeds,
        parse_instruction_lines("\n".join(texts)),
        args.output,
        variants=args.variants,
        noise_seed=args.noise_seed,
        best_of=args.best_of,
        overwrite=args.overwrite,
    )
    request.check(other_inputs=args.instructions)
    generator = args.model_args.load_pipeline().create_cell_generator(args.options)
    with show_progress("Generating") as on_progress:
        result = run_exploration(request, generator, on_progress)
    print_omissions(result.errors)
    print(f"{len(result.cells)} images; see {', '.join(map(str, result.sheets))}")


def _expand_instruction_argument(argument: str, output_directory: Path) -> str:
    """Return `argument`, or the entries of the file that it names, one per line."""
    path = Path(argument)
    if path.suffix.lower() in TABLE_SUFFIXES or (path.suffix and os.path.isfile(path)):
        return "\n".join(" ".join(entry.splitlines()) for entry in read_list(path))
    check_instruction_text(argument, output_directory)
    return argument

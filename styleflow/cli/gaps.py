"""`python -m styleflow gaps`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from ..board.document import check_board_output
from ..errors import StyleFlowError
from ..storage.outputs import check_outputs
from ..text.instructions import is_supported
from .catalog_options import Columns, RequiredCatalogPath, open_catalog
from .common import OutputPath, SamplingArgs, parse_arguments, show_progress


@dataclass
class GapsArgs(SamplingArgs):
    """Generate the staples that a catalogue lacks, and list those that suit the most products."""

    catalog: RequiredCatalogPath
    output: OutputPath
    """A PDF. NAME.csv and the directory NAME-images are written beside it."""
    count: Annotated[int, arg(aliases=["-n"])] = 10
    """Number of gaps to list."""
    instructions: Annotated[tuple[str, ...], arg(aliases=["-i"])] = ()
    """Candidates to try in place of the staples, such as "olive skirt"."""
    columns: Columns = ()


def main(arguments: list[str]) -> None:
    args = parse_arguments(GapsArgs, "styleflow gaps", arguments)
    output, table_path = args.output, args.output.with_suffix(".csv")
    if output.suffix.lower() != ".pdf" or args.count < 1:
        raise StyleFlowError(f"Pass a .pdf and a count >= 1, got {output} and {args.count}.")
    from ..scoring.kinds import find_kinds
    from ..tasks import gaps  # imports PyTorch, which would slow down --help

    if unknown := [words for words in args.instructions if not find_kinds(words)]:
        raise StyleFlowError(f'"{unknown[0]}" names no garment. Add a noun, such as skirt.')
    check_board_output(output, [args.catalog], args.overwrite)
    check_outputs([table_path], gaps.TABLE_KIND, [args.catalog], args.overwrite)
    model = args.model_args.load_pipeline()
    catalog = open_catalog(
        args.catalog, args.model_args.device, args.model_args.score, args.columns
    )
    staples = [w for w in args.instructions or gaps.STAPLES if is_supported(w, model.config)]
    directory = output.with_name(f"{output.stem}-images")

    def generate_image(seed: Path, words: str, noise_seed: int) -> Path:
        options: dict = dict(args.options, noise_seed=noise_seed, overwrite=args.overwrite)
        return model.explore(seed, [words], directory, **options).cells[0]

    with show_progress("Generating") as on_progress:
        candidates = gaps.generate_candidates(generate_image, catalog, staples, on_progress)
    gaps.save_gaps(gaps.rank_gaps(catalog, candidates)[: args.count], output, table_path)
    print(output, table_path, sep="\n")

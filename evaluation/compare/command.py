"""`python -m evaluation compare`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from styleflow.cli.common import Overwrite, parse_arguments, require_extra
from styleflow.errors import StyleFlowError
from styleflow.storage.outputs import check_outputs

lazy from ..results import OUTPUT_KIND, list_result_files, load_results
lazy from .formats import format_markdown, list_table_files, save_tables
lazy from .rescoring import rescore_shared_items
lazy from .tables import build_tables


@dataclass
class CompareConfig:
    """Print several runs in the layout of the paper's Tables 1 and 2."""

    runs: Positional[tuple[Path, ...]]
    """Output directories of `python -m evaluation`."""
    output: Annotated[Path | None, arg(aliases=["-o"])] = None
    """Directory for comparison.md, comparison.csv and comparison.tex."""
    overwrite: Overwrite = False
    shared: bool = False
    """Rescore every run on the items that all runs have. Requires --output."""


def main(arguments: list[str]) -> None:
    config = parse_arguments(CompareConfig, "evaluation compare", arguments)
    if config.shared and not config.output:
        raise StyleFlowError("--shared writes new results. Pass a directory for them as --output.")
    with require_extra("evaluation"):
        runs = [load_results(directory) for directory in config.runs]
        if config.output:
            indices = range(len(runs)) if config.shared else ()
            shared_directories = [config.output / f"shared-{index + 1}" for index in indices]
            outputs = list_table_files(config.output) + list_result_files(*shared_directories)
            check_outputs(outputs, OUTPUT_KIND, list_result_files(*config.runs), config.overwrite)
            if config.shared:
                runs = rescore_shared_items(runs, shared_directories)
        tables = build_tables(runs)
        print(format_markdown(tables))
    if config.output:
        save_tables(tables, config.output)

"""Train a StyleFlow adapter on pairs of garments.

Subcommands, each with its own --help: enrich writes instructions for pairs that have none,
distill reduces a trained adapter to 1 to 4 model calls, and score trains a compatibility score.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from styleflow.cli import common as cli

from .recipe import RECIPE_FILENAME, Recipe, load_recipe


@dataclass
class TrainArgs:
    data: tyro.conf.Positional[tuple[Path, ...]]
    """Tables of pairs (CSV or JSONL), or directories in the benchmark layout."""
    output: cli.OutputPath
    """The run directory."""
    settings: Annotated[Recipe, cli.NO_PREFIX]
    recipe: str | None = None
    """default, paper, 24gb, 16gb, mini, klein, or a YAML file. None selects one for --model."""
    resume: bool = False
    """Resume from the run's last checkpoint, with its saved recipe."""
    dry_run: bool = False
    """Load, validate and batch the data, then exit. Loads no weights and writes no files."""
    overwrite: cli.Overwrite = False


def resolve_default_recipe(arguments: list[str]) -> Recipe:
    """The recipe supplies the default of every other flag, so it is parsed first."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--recipe")
    parser.add_argument("--model", default="mini")
    parser.add_argument("--adapter")
    parser.add_argument("-o", "--output", default="")
    parser.add_argument("--resume", action="store_true")
    args, _ = parser.parse_known_args(arguments)
    saved_recipe = Path(args.output) / RECIPE_FILENAME
    if args.recipe or (args.resume and saved_recipe.is_file()):
        return load_recipe(args.recipe or saved_recipe)
    model = args.model.lower()
    model_path = Path(args.adapter if model == "mini" and args.adapter else args.model)
    if model_path.is_file():
        from styleflow.adapter.serialization import has_adapter_config, load_adapter  # slow import

        if has_adapter_config(model_path):
            return load_recipe("mini").with_sizes(load_adapter(model_path).config.sizes)
    if "klein" in model_path.name.lower():
        return load_recipe("klein")
    return load_recipe({"mini": "mini", "new": "mini-base"}.get(model, "default"))


def parse_train_arguments(
    argv: list[str], program: str, description: str | None = __doc__, recipe: Recipe | None = None
) -> TrainArgs:
    """`recipe` supplies the defaults of the flags. None selects one from `argv`."""
    default = TrainArgs(tyro.MISSING, tyro.MISSING, recipe or resolve_default_recipe(argv))
    return cli.parse_arguments(TrainArgs, program, argv, description=description, default=default)

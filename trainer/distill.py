"""`python -m trainer distill RUN -o OUT`: turn a run's adapter into one that needs 1 to 4 calls."""

import argparse
from pathlib import Path

from styleflow.errors import StyleFlowError

from .command import run_training
from .recipe import ADAPTER_FILENAME, RECIPE_FILENAME, load_recipe

# The run's other settings, such as its base, sizes and memory use, are kept.
_DISTILLATION_SETTINGS = {
    "distill_calls": 2,
    "steps": 1000,
    "prompt_dropout": 0.0,
    "grid_jitter": 0.0,
    "backdrop_tokens": 1.0,
    "perceptual_weight": 0.0,
}


def main(arguments: list[str]) -> None:
    if "--resume" in arguments or {"-h", "--help"} & set(arguments):
        run_training(arguments, "trainer distill", __doc__)
        return
    parser = argparse.ArgumentParser(
        "python -m trainer distill", add_help=False, allow_abbrev=False
    )
    parser.add_argument("run", type=Path)
    run = parser.parse_args(arguments[:1]).run
    if not all((run / name).is_file() for name in (ADAPTER_FILENAME, RECIPE_FILENAME)):
        raise StyleFlowError(
            f"{run} is not a finished run: it needs {ADAPTER_FILENAME} and {RECIPE_FILENAME}. To "
            "distill a single file, run: python -m trainer DATA --adapter FILE --distill-calls 2"
        )
    settings = _DISTILLATION_SETTINGS | {"adapter": str(run / ADAPTER_FILENAME)}
    recipe = load_recipe(run / RECIPE_FILENAME, ignore_removed_settings=True)
    run_training(arguments, "trainer distill", __doc__, recipe.model_copy(update=settings))

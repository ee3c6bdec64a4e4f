"""Turn a run's adapter into one that needs 1 to 4 calls: `python -m trainer distill RUN -o OUT`.

Paths after RUN replace the run's saved pairs.
"""

from pathlib import Path

from styleflow.cli.common import require_extra
from styleflow.errors import StyleFlowError

from .command import parse_train_arguments
from .recipe import ADAPTER_FILENAME, RECIPE_FILENAME, Recipe, load_recipe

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
    args = parse_train_arguments(arguments, "trainer distill", __doc__)
    if not args.data:
        raise StyleFlowError("distill needs a run. Pass: python -m trainer distill RUN -o OUT")
    if not args.resume:
        recipe = _load_distillation_recipe(args.data[0])
        args = parse_train_arguments(arguments, "trainer distill", __doc__, recipe)
    args.data = args.data[1:] or args.data
    with require_extra("train"):
        from .train import train
    train(args)


def _load_distillation_recipe(run: Path) -> Recipe:
    if not all((run / name).is_file() for name in (ADAPTER_FILENAME, RECIPE_FILENAME)):
        raise StyleFlowError(
            f"{run} is not a finished run: it needs {ADAPTER_FILENAME} and {RECIPE_FILENAME}. To "
            "distill a single file, run: python -m trainer DATA --adapter FILE --distill-calls 2"
        )
    settings = _DISTILLATION_SETTINGS | {"adapter": str(run / ADAPTER_FILENAME)}
    recipe = load_recipe(run / RECIPE_FILENAME, ignore_removed_settings=True)
    return recipe.model_copy(update=settings)

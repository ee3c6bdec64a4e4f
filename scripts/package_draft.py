"""Make a run of the mini-distill recipe the adapter of the packaged Mini's draft preset."""

from pathlib import Path

import tyro

from styleflow.adapter.draft import DRAFT_PATH, save_draft_adapter
from styleflow.adapter.serialization import MINI_PATH, load_adapter
from styleflow.storage.hashing import hash_file
from trainer.recipe import ADAPTER_FILENAME, RECIPE_FILENAME, load_recipe


def package_draft(run: Path, /) -> None:
    recipe = load_recipe(run / RECIPE_FILENAME)
    if not recipe.distill_calls or recipe.model != "mini" or recipe.adapter:
        raise SystemExit(f"{run} did not distill the packaged Mini. Use the mini-distill recipe.")
    save_draft_adapter(load_adapter(run / ADAPTER_FILENAME), hash_file(MINI_PATH), DRAFT_PATH)


if __name__ == "__main__":
    tyro.cli(package_draft, description=__doc__)

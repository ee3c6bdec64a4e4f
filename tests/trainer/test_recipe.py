import pytest

from styleflow import StyleFlowError
from styleflow.adapter.serialization import MINI_PATH, load_adapter, save_adapter
from tests.support.processes import to_argv
from trainer.__main__ import main
from trainer.recipe import RECIPE_DIRECTORY, Recipe, load_recipe


def test_built_in_recipes_round_trip_through_yaml(directory):
    for path in RECIPE_DIRECTORY.glob("*.yaml"):
        (directory / "saved.yaml").write_text(load_recipe(path.stem).to_yaml(), encoding="utf-8")
        assert load_recipe(directory / "saved.yaml") == load_recipe(path)
    assert load_recipe("default") == Recipe()


def test_recipe_extends_a_built_in_recipe(directory):
    path = directory / "custom.yaml"
    path.write_text("extends: paper\nsteps: 7", encoding="utf-8")
    assert load_recipe(path) == load_recipe("paper").model_copy(update={"steps": 7})
    path.write_text("extends: papr", encoding="utf-8")
    with pytest.raises(StyleFlowError, match="custom.yaml: extends must be .*paper; got papr"):
        load_recipe(path)


@pytest.mark.parametrize("flag", ["--model", "--adapter"])
def test_file_trained_on_mini_is_fine_tuned_at_its_own_size(three_pairs, directory, capsys, flag):
    adapter, adapter_path = load_adapter(MINI_PATH), directory / "larger.safetensors"
    adapter.config = adapter.config.model_copy(update={"sizes": ((192, 272),)})
    save_adapter(adapter, adapter_path)
    main(to_argv(three_pairs, "-o", directory / "run", flag, adapter_path, "--dry-run"))
    assert "Sizes: 192x272 (3 pairs)" in capsys.readouterr().out


def test_mini_recipe_uses_the_size_of_the_packaged_mini(three_pairs, directory, capsys):
    main(to_argv(three_pairs, "-o", directory / "run", "--dry-run"))
    width, height = load_adapter(MINI_PATH).config.default_size
    assert f"Sizes: {width}x{height} (3 pairs)" in capsys.readouterr().out

import json
import shutil

import pytest
from PIL import Image

from styleflow import StyleFlow, StyleFlowError
from styleflow.adapter.serialization import load_adapter
from styleflow.data.dataset import load_pairs
from styleflow.data.training_targets import load_training_targets
from styleflow.storage.files import lock_directory
from tests.support.paths import OTHER_SEED_PATH, SEED_PATH
from tests.support.processes import to_argv
from tests.support.synthetic_data import create_pair_rows, max_pixel_diff, write_table
from tests.trainer.helpers import SMALL_SIZE_FLAGS, assert_identical, read_log
from trainer.__main__ import main
from trainer.loop import TrainingLoop


def test_run_writes_its_outputs_and_checkpoints_that_use_the_seed(baseline_run, flux_directory):
    checkpoints = sorted((baseline_run / "checkpoints").iterdir())
    assert [path.name for path in checkpoints] == [f"step-000000{step}" for step in (2, 4, 6)]
    assert "Non-Commercial" in (baseline_run / "MODEL_CARD.md").read_text(encoding="utf-8")
    assert "validation_loss" in read_log(baseline_run)[-1]
    assert "torch" in json.loads((baseline_run / "run.json").read_bytes())["versions"]
    pipeline = StyleFlow.load(flux_directory, checkpoints[1] / "styleflow.safetensors")
    assert pipeline.config.sizes == ((64, 96),)
    assert pipeline.config.backdrop == (240, 240, 240)
    assert pipeline.config.categories == ("skirt", "trousers")
    assert pipeline.config.folding.total == 64
    images = [pipeline.generate(s, "a skirt", steps=2)[0] for s in (SEED_PATH, OTHER_SEED_PATH)]
    assert max_pixel_diff(*images) > 0


@pytest.mark.parametrize("subdirectory", [".", "checkpoints/step-0000002"])
def test_copied_adapter_identifies_its_training_targets(
    baseline_run, benchmark_directory, directory, subdirectory
):
    path = directory / "shared.safetensors"
    shutil.copy(baseline_run / subdirectory / "styleflow.safetensors", path)
    dataset = load_pairs([benchmark_directory])
    expected = {pair.target for pair in dataset.get_split("train")}
    assert load_training_targets(path).find_matches(dataset.images) == expected
    assert b"1000.jpg" not in path.read_bytes()


def test_invalid_images_are_skipped_and_the_run_finishes(train_arguments, directory, capsys):
    rows = [row | {"split": "train"} for row in create_pair_rows(directory, 5)]
    Image.new("RGBA", (64, 96)).save(directory / rows[0]["seed"])
    truncated_path = directory / rows[1]["target"]
    truncated_path.write_bytes(truncated_path.read_bytes()[:100])
    (directory / rows[2]["target"]).unlink()
    table = write_table(directory / "pairs.csv", rows)
    main(to_argv(table, *train_arguments[1:], "-o", directory / "run", "--steps", 1))
    assert "Left out: 3 rows" in capsys.readouterr().out
    assert (directory / "run" / "styleflow.safetensors").is_file()


def test_image_deleted_during_training_skips_only_the_preview(
    train_arguments, benchmark_directory, directory, monkeypatch, capsys
):
    data = shutil.copytree(benchmark_directory, directory / "Shop")
    run_loop = TrainingLoop.run

    def delete_images_and_run(loop):
        shutil.rmtree(data / "img")
        return run_loop(loop)

    monkeypatch.setattr(TrainingLoop, "run", delete_images_and_run)
    flags = "--steps 1 --preview-every 1 --sample-steps 1".split()
    main(to_argv(data, *train_arguments[1:], "-o", directory / "run", *flags))
    assert "Skipped the preview step-0000001.png" in capsys.readouterr().out
    assert (directory / "run" / "styleflow.safetensors").is_file()


def test_inputs_are_validated_before_the_base_loads(
    benchmark_directory, flux_directory, directory, monkeypatch
):
    ignore_weights = shutil.ignore_patterns("*.safetensors")
    weightless_flux = shutil.copytree(flux_directory, directory / "flux", ignore=ignore_weights)
    flags = "--model", weightless_flux, "-o", directory / "run"
    rows = create_pair_rows(directory, 3)
    table = write_table(directory / "pairs.csv", rows[:2] + [rows[2] | {"high": "jeans " * 600}])
    with pytest.raises(StyleFlowError, match="row 4: .*above the limit"):
        main(to_argv(table, *flags))
    (directory / "recipe.yaml").write_text("learning_rat: 1", encoding="utf-8")
    with pytest.raises(StyleFlowError, match="recipe.yaml: learning_rat: unknown field"):
        main(to_argv(table, *flags, "--recipe", directory / "recipe.yaml"))
    with lock_directory(directory / "run"), pytest.raises(StyleFlowError, match="in use"):
        main(to_argv(benchmark_directory, *flags))
    full_disk = shutil.disk_usage(directory)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full_disk)
    with pytest.raises(StyleFlowError, match="of disk space"):
        main(to_argv(benchmark_directory, *flags))


def test_dry_run_reports_the_data_and_writes_nothing(train_arguments, directory, capsys):
    main(to_argv(*train_arguments, "-o", directory / "run", "--cache", directory, "--dry-run"))
    stdout = capsys.readouterr().out
    assert "22 pairs" in stdout
    assert "An epoch is 2 steps" in stdout
    assert stdout.count('.jpg: "') == 4
    assert not list(directory.iterdir())


@pytest.mark.parametrize("recipe", ["24gb", "16gb", "paper"])
def test_flux_recipe_runs_end_to_end(train_arguments, flux_directory, directory, recipe):
    flags = "--steps 2 --preview-every 2 --sample-steps 2 --tracker tensorboard".split()
    main(to_argv(*train_arguments, "-o", directory, "--recipe", recipe, *flags))
    adapter = load_adapter(directory / "styleflow.safetensors")
    assert adapter.seed_columns.any()
    for name, (_, up) in adapter.lora.items():
        if "context" not in name and "add_" not in name:  # the image stream's layers
            assert up.any(), name
    assert (directory / "samples" / "step-0000002.png").exists()
    assert list(directory.glob("*/events.out.*"))
    pipeline = StyleFlow.load(flux_directory, directory / "styleflow.safetensors")
    assert (pipeline.config.folding is None) == (recipe == "paper")


def test_mini_recipes_train_a_base_and_then_an_adapter(three_pairs, directory):
    def train_stage(recipe, *flags):
        flags = *flags, *SMALL_SIZE_FLAGS, "--steps", 3, "--batch-size", 3, "--no-compile"
        main(to_argv(three_pairs, "-o", directory / recipe, "--recipe", recipe, *flags))
        return directory / recipe / "styleflow.safetensors"

    base_path = train_stage(
        "mini-base", "--new-base.double-blocks", 1, "--new-base.single-blocks", 1
    )
    base_path = train_stage("mini-base-2", "--model", base_path)
    base_path = train_stage("mini-base-3", "--model", base_path)
    adapter = load_adapter(train_stage("mini-adapter", "--model", base_path))
    base = load_adapter(base_path)
    assert base.seed_columns is None
    assert adapter.seed_columns.any()
    assert_identical(adapter.base_weights, base.base_weights)

    full_path = train_stage("mini-full", "--model", base_path)
    full = load_adapter(full_path)
    assert full.seed_columns.any()
    assert not full.lora
    assert full.base_weights.keys() == base.base_weights.keys()
    assert not full.base_weights["proj_out.weight"].equal(base.base_weights["proj_out.weight"])
    train_stage("mini-full", "--resume", "--model", base_path)
    full_path = train_stage("mini-full-2", "--model", full_path)
    assert load_adapter(train_stage("mini-distill", "--model", full_path)).config.distilled

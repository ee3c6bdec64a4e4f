"""No training target is scored as a held-out item."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from evaluation.__main__ import main
from styleflow import StyleFlowError
from styleflow.adapter.serialization import load_adapter, save_adapter
from styleflow.data.dataset import load_pairs
from styleflow.data.training_targets import TrainingTargets
from tests.evaluation.helpers import create_test_rows, export_list, read_summary
from tests.support.processes import to_argv
from tests.support.synthetic_data import read_table, write_table


def get_seed_names(listed_rows):
    return {Path(row["seed"]).name for row in listed_rows}


@pytest.fixture
def rows(directory):
    return create_test_rows(directory, 4)


@pytest.fixture
def training_data(rows, directory):
    """The first two rows, as a train split."""
    train_rows = [row | {"split": "train"} for row in rows[:2]]
    return load_pairs([write_table(directory / "trained.csv", train_rows)])


@pytest.fixture
def run_adapter(training_data, adapter_path, directory):
    """An adapter with no record in its header, in a run directory, as first released."""
    training_data.save(directory / "run" / "split.jsonl")
    (directory / "run" / "run.json").write_text("{}", encoding="utf-8")
    return shutil.copy(adapter_path, directory / "run" / "styleflow.safetensors")


@pytest.fixture
def standalone_adapter(training_data, adapter_path, directory):
    targets = TrainingTargets.from_images(
        training_data.images[p.target] for p in training_data.pairs
    )
    save_adapter(load_adapter(adapter_path), directory / "copy.safetensors", targets.to_header())
    return directory / "copy.safetensors"


@pytest.mark.parametrize("adapter_fixture", ["run_adapter", "standalone_adapter"])
def test_trained_targets_are_excluded_and_named(
    adapter_fixture, rows, flux_directory, scoring_flags, directory, request, capsys
):
    flags = ["--model", flux_directory, "--adapter", request.getfixturevalue(adapter_fixture)]
    flags += ["--steps", 1, "--levels", "high", "--extras", *scoring_flags]
    with Image.open(directory / rows[1]["target"]) as image:
        image.save(directory / "recompressed.jpg", quality=60)
    rows[1]["target"] = "recompressed.jpg"
    main(to_argv(write_table(directory / "pairs.csv", rows), "-o", directory / "scores", *flags))

    scored = {row["instruction"] for row in read_table(directory / "scores" / "items.csv")}
    assert scored - {""} == {rows[2]["high"], rows[3]["high"]}
    summary = read_summary(directory / "scores")
    assert (summary["catalogue"], len(summary["training_overlap"])) == (2, 2)
    expected = "Not scored: 2 pairs with a training target (pairs.csv, rows 2, 3)."
    assert expected in capsys.readouterr().out


def test_split_of_only_trained_targets_is_rejected(rows, run_adapter, directory):
    table = write_table(directory / "pairs.csv", rows[:2])
    with pytest.raises(StyleFlowError, match=r"2 pairs with a training target \(pairs.csv, rows"):
        export_list(table, directory / "list", "--adapter", run_adapter)


@pytest.mark.parametrize(
    ("flags", "expected_seeds", "expected_text"),
    [
        ((), {"1.png"}, "Not scored: 1 pair with a training target"),
        (("--protocol", "authors"), {"1.png", "2.png"}, "requires: 1 pair with a training target"),
        (("--split", "train"), {"0.png"}, "1 train"),
    ],
)
def test_target_in_the_tables_own_train_split(
    flags, expected_seeds, expected_text, rows, directory, capsys
):
    rows[0]["split"], rows[2]["target"] = "train", rows[0]["target"]
    table = write_table(directory / "pairs.csv", rows[:3])
    assert get_seed_names(export_list(table, directory / "list", *flags)) == expected_seeds
    assert expected_text in capsys.readouterr().out


def test_adapter_without_a_record_is_reported(rows, adapter_path, directory, capsys):
    table = write_table(directory / "pairs.csv", rows)
    listed = export_list(table, directory / "list", "--adapter", adapter_path)
    assert len(get_seed_names(listed)) == 4
    assert "no record of its training targets" in capsys.readouterr().out

"""Released evaluations resume and compare, and released studies are summarised."""

import re
from pathlib import Path

import pytest

from tests.release.workspace import read_json, run_command
from tests.support.synthetic_data import read_table


def read_metrics(output_directory):
    datasets = read_json(Path(output_directory, "results.json"))["datasets"]
    return {
        (dataset, label, metric): cell["value"]
        for dataset, summary in datasets.items()
        for label, row in summary["rows"].items()
        for metric, cell in row["metrics"].items()
    }


def collect_key_paths(value, prefix=()):
    if not isinstance(value, dict):
        return {prefix}
    return set().union(*(collect_key_paths(item, (*prefix, key)) for key, item in value.items()))


def read_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in Path(directory).rglob("*.jpg")}


def test_rerun_reuses_images_and_reproduces_results(workspace):
    expected_metrics = read_metrics("scores")
    expected_keys = collect_key_paths(read_json("scores/results.json"))
    expected_columns = read_table(Path("scores/items.csv"))[0].keys()
    modification_times = read_modification_times("scores")
    Path("scores/results.json").unlink()
    Path("scores/items.csv").unlink()

    run_command(
        *("evaluation", "data/pairs.csv", "-o", "scores", "--model", "flux", "--steps", 2),
        *("--adapter", "adapters/tiny-flux.safetensors", "--levels", "high", "low"),
        *("--extras", "shuffled", "--metrics", "catalog", "--siglip", "siglip", "--overwrite"),
    )

    assert read_modification_times("scores") == modification_times
    assert collect_key_paths(read_json("scores/results.json")) >= expected_keys
    assert read_table(Path("scores/items.csv"))[0].keys() >= expected_columns
    actual_metrics = read_metrics("scores")
    actual_metrics = {key: actual_metrics[key] for key in expected_metrics}
    assert actual_metrics == pytest.approx(expected_metrics, abs=1e-4)


def test_compare_reproduces_released_table(workspace):
    run_command("evaluation", "compare", "scores", "-o", "actual")
    actual_rows = read_table(Path("actual/comparison.csv"))
    assert actual_rows == read_table(Path("comparison/comparison.csv"))


def test_compare_rescores_released_images(workspace):
    run_command("evaluation", "compare", "scores", "--shared", "-o", "actual")
    actual_metrics = read_metrics("actual/shared-1")
    expected_metrics = read_metrics("scores")
    expected_metrics = {key: value for key, value in expected_metrics.items() if key[1] == "high"}
    assert expected_metrics
    actual_metrics = {key: actual_metrics[key] for key in expected_metrics}
    assert actual_metrics == pytest.approx(expected_metrics, abs=1e-4)


def test_study_summary_reads_every_rating(workspace, capsys):
    run_command("evaluation", "study", "summary", "study/instructions.db", "-o", "actual.csv")
    assert read_table(Path("actual.csv")) == read_table(Path("study/ratings.csv"))
    expected_summary = Path("study/summary.txt").read_text(encoding="utf-8")
    number = re.compile(r"\d+(?:\.\d+)?")
    assert number.findall(capsys.readouterr().out) == number.findall(expected_summary)

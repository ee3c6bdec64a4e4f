"""End-to-end runs of `python -m evaluation`."""

import shutil
from collections import Counter
from unittest.mock import create_autospec

import pytest
import torch

from evaluation.__main__ import main
from evaluation.metrics.backbones import LpipsNetwork
from styleflow import StyleFlowError
from styleflow.models.siglip import SiglipEncoder
from tests.evaluation.helpers import create_test_rows, read_summary
from tests.support.processes import (
    to_argv,
    wait_until,
)
from tests.support.synthetic_data import read_table, write_table
from tests.support.workers import run_two_workers, start_worker, wait_for_exit


def read_metrics(run_directory):
    return {
        (label, name): estimate["value"]
        for label, row in read_summary(run_directory)["rows"].items()
        for name, estimate in row["metrics"].items()
    }


@pytest.fixture(scope="module")
def arguments(benchmark_directory, flux_directory, adapter_path, scoring_flags):
    model_flags = ["--model", flux_directory, "--adapter", adapter_path]
    return to_argv(
        benchmark_directory, *model_flags, "--steps", 2, "--batch-size", 4, *scoring_flags
    )


@pytest.fixture(scope="module")
def baseline_run(arguments, shared_directory):
    """Single-threaded, like each process of a distributed run. The thread count affects rounding,
    and with random backbones a pixel difference of 1/255 can change a rank."""
    thread_count, output = torch.get_num_threads(), shared_directory / "baseline evaluation"
    torch.set_num_threads(1)
    try:
        main(to_argv(*arguments, "-o", output))
    finally:
        torch.set_num_threads(thread_count)
    return output


def test_only_the_targets_score_perfectly(oracle_run, shifted_run):
    oracle, shifted = read_metrics(oracle_run), read_metrics(shifted_run)
    expected = {"mrr@50": 1, "lpips": 0, "colour_error": 0, "right_kind": 1}
    assert {name: oracle["high", name] for name in expected} == expected
    assert shifted["high", "mrr@50"] <= 0.5
    assert shifted["high", "lpips"] > 0
    assert "cut-off of 50 reaches" in read_summary(oracle_run)["notes"][0]


def test_run_has_the_authors_layout_and_every_condition(baseline_run):
    assert (baseline_run / "Shop/test/prompt_detailed/10_1010_template.jpg").is_file()
    assert len(list(baseline_run.glob("Shop/test/prompt_dif/*.jpg"))) == 12
    summary, metrics = read_summary(baseline_run), read_metrics(baseline_run)
    assert len(summary["rows"]) == 10
    assert summary["diversity"]["value"] > 0
    assert len(summary["verdict"]) == 2
    labels = [
        "low",
        "low, blank seed",
        "low, shuffled seeds",
        "low, base alone",
        "empty instruction",
    ]
    assert len({metrics[label, "similarity"] for label in labels}) == 5
    assert len(read_table(baseline_run / "items.csv")) == 120


def test_report_is_self_contained_and_escapes_text(oracle_run, baseline_run, browser):
    page, urls = browser.new_page(), []
    page.on("request", lambda request: urls.append(request.url))
    page.goto((oracle_run / "report.html").as_uri())
    assert page.inner_text("h1") == "=50% <true> & real_"
    assert "Recall@50 ↑ †" in page.inner_text("table")
    page.goto((baseline_run / "report.html").as_uri())
    assert "Too few pairs (12)" in page.inner_text(".box")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert len([url for url in urls if not url.startswith("data:")]) == 2


def test_killed_run_resumed_on_two_processes_matches_baseline(arguments, baseline_run, directory):
    worker = start_worker("evaluation", *arguments, "-o", directory)
    try:
        wait_until(lambda: len(list(directory.glob("*/*/*/*.jpg"))) > 5)
    finally:
        worker.kill()
    assert wait_for_exit(worker)
    run_two_workers("evaluation", *arguments, "-o", directory)
    assert read_metrics(directory) == pytest.approx(read_metrics(baseline_run), rel=1e-3, abs=1e-3)


def test_batch_size_does_not_change_results(arguments, baseline_run, directory):
    main(to_argv(*arguments, "-o", directory, "--batch-size", 5, "--levels", "high", "--extras"))
    expected = read_metrics(baseline_run)["high", "lpips"]
    assert read_metrics(directory)["high", "lpips"] == pytest.approx(expected, rel=1e-3)


def test_images_with_other_settings_are_not_reused(arguments, baseline_run):
    with pytest.raises(StyleFlowError, match=r"other settings \(noise_seed\)"):
        main(to_argv(*arguments, "-o", baseline_run, "--noise-seed", 1))


def test_each_image_is_encoded_once(
    benchmark_directory, baseline_run, score_directory, directory, monkeypatch
):
    monkeypatch.setenv("STYLEFLOW_CACHE", str(directory / "cache"))
    encode_spies = []
    for backbone, name in ((SiglipEncoder, "embed_images"), (LpipsNetwork, "compute_distances")):
        method = getattr(backbone, name)
        encode_spies.append(create_autospec(method, side_effect=method))
        monkeypatch.setattr(backbone, name, encode_spies[-1])
    for _ in range(2):
        score_directory(benchmark_directory, baseline_run, directory / "scores")
    for spy in encode_spies:
        images = [image.tobytes() for call in spy.call_args_list for image in call.args[1]]
        assert set(Counter(images).values()) == {1}


def test_corrupt_or_missing_image_is_an_error(
    benchmark_directory, method_directories, score_directory, directory
):
    generated = shutil.copytree(method_directories[0], directory / "generated")
    path = generated / "Shop/test/prompt_low/10_1010_template.jpg"
    path.write_bytes(path.read_bytes()[:700])
    with pytest.raises(StyleFlowError, match="10_1010_template.jpg cannot be read"):
        score_directory(benchmark_directory, generated, directory / "scores")
    path.unlink()
    with pytest.raises(StyleFlowError, match=r"10_1010_template.jpg is missing \(1 of 12"):
        score_directory(benchmark_directory, generated, directory / "scores")
    assert not (directory / "scores" / "results.json").exists()


@pytest.fixture
def table_path(directory):
    return write_table(directory / "my pairs.csv", create_test_rows(directory, 3))


def test_export_list_has_unique_sanitized_paths(table_path, directory):
    main(to_argv(table_path, "-o", directory / "list", "--export-list", "--levels", "medium"))
    paths = [row["file"] for row in read_table(directory / "list" / "to-generate.csv")]
    assert len(set(paths)) == 3
    assert all(path.startswith("my-pairs/test/prompt_medium/") for path in paths)


def test_empty_split_is_rejected(table_path, directory):
    with pytest.raises(StyleFlowError, match="the valid split is empty"):
        main(to_argv(table_path, "-o", directory / "scores", "--split", "valid"))

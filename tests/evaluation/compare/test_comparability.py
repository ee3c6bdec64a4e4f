"""`compare` rejects or reports everything that affects a score."""

import json
import shutil

import pytest
import torch
import transformers

from evaluation.__main__ import main
from styleflow import StyleFlowError
from tests.evaluation.helpers import (
    copy_seeds_as_outputs,
    create_test_rows,
    read_results,
    read_summary,
)
from tests.support.processes import to_argv
from tests.support.random_weights import save_inception
from tests.support.synthetic_data import write_table


def write_results(run_directory, results):
    (run_directory / "results.json").write_text(json.dumps(results), encoding="utf-8")


@pytest.fixture
def rows(directory):
    return create_test_rows(directory, 3)


@pytest.fixture
def score_rows(rows, score_directory, directory):
    """A function that scores the current `rows` into the directory `name`."""
    images = copy_seeds_as_outputs(write_table(directory / "pairs.csv", rows), directory / "images")

    def run_scoring(name, *flags):
        table = write_table(directory / "pairs.csv", rows)
        return score_directory(table, images, directory / name, "--levels", "high", *flags)

    return run_scoring


@pytest.fixture(scope="module")
def fid_flags(tmp_path_factory):
    return "--metrics", "fid", "--inception-weights", save_inception(tmp_path_factory.mktemp("fid"))


def test_fid_resize_is_recorded_and_compared(score_rows, fid_flags):
    default = score_rows("default", *fid_flags)
    antialiased = score_rows("antialiased", *fid_flags, "--fid-resize", "antialias")
    with pytest.raises(
        StyleFlowError, match=r"fid_resize \(default: torch-fidelity; antialiased: anti"
    ):
        main(to_argv("compare", default, antialiased))

    released = read_results(default)  # the first release antialiased, and did not record it
    del released["protocol"]["fid_resize"], released["weight_digests"]
    write_results(default, released)
    with pytest.raises(StyleFlowError, match=r"fid_resize \(default: not recorded; .*\). Rerun"):
        main(to_argv("compare", default, antialiased))


def test_fid_reference_images_are_compared(rows, score_rows, fid_flags, directory):
    flags = (*fid_flags, "--fid-reference", "targets")
    train_rows = [row | {"split": "train"} for row in create_test_rows(directory, 5)[3:]]
    rows.append(train_rows[0])
    first = score_rows("first", *flags)
    rows[-1] = train_rows[1]
    with pytest.raises(
        StyleFlowError, match=r"FID reference images of pairs \(first: 4, .*second: 4"
    ):
        main(to_argv("compare", first, score_rows("second", *flags)))


def test_setting_of_an_unused_metric_is_ignored(score_rows, capsys):
    main(to_argv("compare", score_rows("first"), score_rows("other", "--fid-resize", "antialias")))
    assert "| high | other |" in capsys.readouterr().out


def test_weights_are_identified_by_value(score_rows, siglip_directory, directory):
    path = shutil.copytree(siglip_directory, directory / "siglip")
    original, copied = score_rows("original"), score_rows("copied", "--siglip", path)
    main(to_argv("compare", original, copied))

    torch.manual_seed(1)
    config = transformers.SiglipVisionConfig.from_pretrained(path)
    shutil.rmtree(path)
    transformers.SiglipVisionModel(config).save_pretrained(path)
    replaced = score_rows("replaced", "--siglip", path)
    similarities = [
        read_summary(run)["rows"]["high"]["metrics"]["similarity"] for run in (copied, replaced)
    ]
    assert similarities[0] != similarities[1]  # the feature cache is keyed by value too
    with pytest.raises(StyleFlowError, match="differ in the siglip weights"):
        main(to_argv("compare", copied, replaced))


@pytest.mark.parametrize("instruction", ["", "An image of a grey skirt"])
def test_different_instructions_require_shared(instruction, rows, score_rows, directory):
    first = score_rows("first")
    rows[0]["high"] = instruction
    second = score_rows("second")
    with pytest.raises(StyleFlowError, match="differ in the high instructions of pairs"):
        main(to_argv("compare", first, second))
    main(to_argv("compare", first, second, "--shared", "-o", directory / "tables"))
    assert read_summary(directory / "tables" / "shared-1")["rows"]["high"]["items"] == 2


def test_other_differences_are_listed(score_rows, capsys):
    first, second = score_rows("first"), score_rows("second")
    results = read_results(second)
    results["versions"]["pillow"] = "1.0"
    results["datasets"]["pairs"]["image_formats"] = ["JPEG 512x512"]
    write_results(second, results)
    main(to_argv("compare", first, second))
    stdout = capsys.readouterr().out
    assert "differ in image format (first: PNG 64x96; second: JPEG 512x512)" in stdout
    assert "differ in pillow" in stdout

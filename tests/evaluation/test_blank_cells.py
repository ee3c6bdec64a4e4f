"""A blank cell affects only its own row."""

import pytest

from evaluation.__main__ import main
from evaluation.conditions import list_conditions
from styleflow import StyleFlowError
from tests.evaluation.helpers import (
    copy_seeds_as_outputs,
    create_test_rows,
    export_list,
    read_summary,
)
from tests.support.processes import to_argv
from tests.support.synthetic_data import read_table, write_table


def read_item_scores(run_directory, label):
    return {r["id"]: r for r in read_table(run_directory / "items.csv") if r["row"] == label}


@pytest.mark.parametrize("flags", [(), ("--levels", "high")])
@pytest.mark.parametrize("columns", [(), ("category",)])
def test_blank_instruction_omits_one_pair_from_its_level(columns, flags, directory, capsys):
    names = ("seed", "target", "split", "high", *columns)
    rows = [{name: row[name] for name in names} for row in create_test_rows(directory, 3)]
    rows[2]["high"] = ""
    listed = export_list(write_table(directory / "pairs.csv", rows), directory / "list", *flags)
    instructions = {row["instruction"] for row in listed if row["level"] == "high"}
    assert instructions == {rows[0]["high"], rows[1]["high"]}
    assert "1 pair with no high instruction (pairs.csv, row 4)" in capsys.readouterr().out


@pytest.mark.parametrize("protocol", ["styleflow", "authors"])
def test_other_pairs_keep_their_images_and_scores(
    protocol, flux_directory, adapter_path, scoring_flags, directory
):
    rows = create_test_rows(directory, 3)
    flags = ["--model", flux_directory, "--adapter", adapter_path, "--steps", 1, *scoring_flags]
    flags += ["--levels", "high", "--extras", "shuffled", "diversity", "--protocol", protocol]
    main(to_argv(write_table(directory / "pairs.csv", rows), "-o", directory / "full", *flags))
    _, *others = read_item_scores(directory / "full", "high").values()
    for row in rows:  # the first item, whose omission would shift the others within their batch
        if row["high"] not in {item["instruction"] for item in others}:
            row["high"] = ""
    main(to_argv(write_table(directory / "pairs.csv", rows), "-o", directory / "blank", *flags))

    actual = read_item_scores(directory / "blank", "high")
    assert list(actual) == [item["id"] for item in others]
    for item in others:
        assert float(actual[item["id"]]["lpips"]) == pytest.approx(float(item["lpips"]), rel=1e-3)
    summary = read_summary(directory / "blank")
    assert (summary["catalogue"], summary["rows"]["high, shuffled seeds"]["items"]) == (3, 2)
    assert "1 pair with no high instruction" in (directory / "blank/report.html").read_text("utf-8")


def test_blank_category_omits_one_pair_from_silhouette_accuracy(score_directory, directory):
    rows = create_test_rows(directory, 3)
    rows[0]["category"] = ""
    table = write_table(directory / "pairs.csv", rows)
    run = score_directory(
        table, copy_seeds_as_outputs(table, directory / "images"), directory / "s"
    )
    summary = read_summary(run)
    assert summary["rows"]["high"]["metrics"]["right_kind"]["value"] == 1  # all are trousers
    cells = [row["right_kind"] for row in read_item_scores(run, "high").values()]
    assert sorted(cells) == ["", "1.0", "1.0"]
    assert "1 pair with no category (pairs.csv, row 2)" in " ".join(summary["notes"])


def test_duplicate_row_fills_a_blank_cell(directory):
    [row] = create_test_rows(directory, 1)
    table = write_table(directory / "pairs.csv", [row | {"high": ""}, row])
    [listed] = export_list(table, directory / "list", "--levels", "high")
    assert listed["instruction"] == row["high"]


def test_level_that_no_pair_has_is_rejected(directory):
    rows = [row | {"high": ""} for row in create_test_rows(directory, 2)]
    with pytest.raises(StyleFlowError, match="no test pair has a high instruction"):
        export_list(write_table(directory / "p.csv", rows), directory / "list", "--levels", "high")


@pytest.mark.parametrize(("low_count", "expected"), [(99, "low"), (1, "high")])
def test_ablations_skip_a_level_that_is_mostly_blank(low_count, expected):
    conditions = list_conditions({"high": 100, "low": low_count}, (), ["shuffled"])
    assert [condition.level for condition in conditions if condition.kind != "plain"] == [expected]

"""No command replaces its input, or a file that it did not write."""

import contextlib
import shutil
import sqlite3

import pytest

from evaluation.__main__ import main
from evaluation.study.ratings import RatingsDatabase
from styleflow import StyleFlowError
from tests.evaluation.helpers import copy_seeds_as_outputs, create_test_rows, export_list
from tests.support.processes import to_argv
from tests.support.synthetic_data import read_table, write_table

USER_CONTENT = b"the user's notes\n"


@contextlib.contextmanager
def expect_refusal(path, message):
    content = path.read_bytes()
    with pytest.raises(StyleFlowError, match=message):
        yield
    assert path.read_bytes() == content


def assert_requires_overwrite(path, arguments):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(USER_CONTENT)
    with expect_refusal(path, "--overwrite"):
        main(to_argv(*arguments))
    main(to_argv(*arguments, "--overwrite"))
    assert path.read_bytes() != USER_CONTENT
    main(to_argv(*arguments))  # its own output is replaced by default


@pytest.fixture
def table_path(directory):
    return write_table(directory / "pairs.csv", create_test_rows(directory, 2))


@pytest.fixture
def scoring_arguments(table_path, scoring_flags, directory):
    images = copy_seeds_as_outputs(table_path, directory / "images", "--levels", "high")
    return "-o", directory / "scores", "--generated", images, "--levels", "high", *scoring_flags


@pytest.mark.parametrize(
    ("name", "flags"), [("items.csv", ()), ("to-generate.csv", ("--export-list",))]
)
def test_input_table_is_never_replaced(name, flags, table_path, directory, monkeypatch):
    monkeypatch.chdir(directory)
    with expect_refusal(table_path.rename(name), "is an input"):
        main([name, "-o", ".", "--overwrite", *flags])


@pytest.mark.parametrize("name", ["results.json", "items.csv", "report.html", "scored/split.jsonl"])
def test_scoring_keeps_a_users_file(name, table_path, scoring_arguments, directory):
    assert_requires_overwrite(directory / "scores" / name, (table_path, *scoring_arguments))


def test_edited_results_are_the_users(table_path, scoring_arguments, directory):
    main(to_argv(table_path, *scoring_arguments))
    with expect_refusal(directory / "scores/scored/split.jsonl", "is an input"):
        main(to_argv(directory / "scores/scored", *scoring_arguments))
    path = directory / "scores" / "items.csv"
    path.write_bytes(path.read_bytes().replace(b"\r\n", b",my notes\r\n", 1))
    with expect_refusal(path, "items.csv exists"):
        main(to_argv(table_path, *scoring_arguments))


@pytest.mark.parametrize("name", ["items.csv", "comparison.csv", "to-generate.csv"])
def test_edited_value_is_kept(name, table_path, scoring_arguments, directory):
    scores = directory / "scores"
    main(to_argv(table_path, *scoring_arguments))
    arguments = {
        "items.csv": (table_path, *scoring_arguments),
        "comparison.csv": ("compare", scores, "-o", scores),
        "to-generate.csv": (table_path, "-o", scores, "--export-list"),
    }[name]
    main(to_argv(*arguments))
    (scores / name).write_bytes((scores / name).read_bytes().replace(b"\npairs,", b"\nmine,", 1))
    with expect_refusal(scores / name, f"{name} exists"):
        main(to_argv(*arguments))


def test_generation_keeps_a_users_settings_file(
    table_path, flux_directory, adapter_path, directory
):
    arguments = [table_path, "-o", directory, "--model", flux_directory, "--adapter", adapter_path]
    arguments += ["--steps", 1, "--levels", "high", "--extras", "--metrics"]
    assert_requires_overwrite(directory / "pairs/test/prompt_detailed/settings.json", arguments)


def test_export_list_keeps_a_users_file(table_path, directory):
    arguments = table_path, "-o", directory, "--export-list"
    assert_requires_overwrite(directory / "to-generate.csv", arguments)
    assert export_list(table_path, directory)


@pytest.mark.parametrize(
    "name", ["comparison.md", "comparison.tex", "comparison.csv", "shared-1/items.csv"]
)
def test_compare_keeps_a_users_file(name, table_path, scoring_arguments, directory):
    main(to_argv(table_path, *scoring_arguments))
    flags = ["--shared"] if name.startswith("shared") else []
    arguments = "compare", directory / "scores", "-o", directory / "tables", *flags
    assert_requires_overwrite(directory / "tables" / name, arguments)


def test_compare_never_replaces_a_compared_run(oracle_run, directory):
    run = shutil.copytree(oracle_run, directory / "shared-1")
    with expect_refusal(run / "results.json", "is an input"):
        main(to_argv("compare", run, "--shared", "-o", directory, "--overwrite"))


def test_study_summary_keeps_the_ratings_and_a_users_file(directory):
    path = directory / "generation.db"
    RatingsDatabase(path, "generation")
    with expect_refusal(path, "is an input"):
        main(to_argv("study", "summary", path, "-o", path, "--overwrite"))
    csv_path = directory / "ratings.csv"
    assert_requires_overwrite(csv_path, ("study", "summary", path, "-o", csv_path))
    assert read_table(csv_path) == []


def test_study_does_not_modify_another_database(benchmark_directory, directory):
    path = directory / "shop.db"
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE orders (id)")
    with expect_refusal(path, "is not a study"):
        main(to_argv("study", "summary", path))
    with expect_refusal(path, "--overwrite"):
        main(to_argv("study", "instructions", benchmark_directory, "-o", path, "--port", 0))

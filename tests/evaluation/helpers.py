"""Score images that need no model, and read a run's results."""

import json
import shutil

from evaluation.__main__ import main
from tests.support.processes import to_argv
from tests.support.synthetic_data import create_pair_rows, read_table


def create_test_rows(directory, row_count):
    return [row | {"split": "test"} for row in create_pair_rows(directory, row_count)]


def export_list(data, directory, *flags):
    main(to_argv(data, "-o", directory, "--export-list", *flags))
    return read_table(directory / "to-generate.csv")


def copy_seeds_as_outputs(data, directory, *flags):
    """Act as a method that returns its seed. Return the directory of its images."""
    for row in export_list(data, directory, *flags):
        path = (directory / row["file"]).with_suffix(".png")
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(row["seed"], path)
    return directory


def read_results(run_directory):
    return json.loads((run_directory / "results.json").read_bytes())


def read_summary(run_directory):
    [summary] = read_results(run_directory)["datasets"].values()
    return summary

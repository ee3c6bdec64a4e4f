import json
import shutil

import pytest

from evaluation.__main__ import main
from styleflow import StyleFlowError
from tests.support.processes import to_argv
from tests.support.synthetic_data import read_table, write_table


def test_best_run_is_marked_and_names_are_escaped(oracle_run, shifted_run, directory):
    main(to_argv("compare", oracle_run, shifted_run, "-o", directory))
    markdown = (directory / "comparison.md").read_text(encoding="utf-8")
    latex = (directory / "comparison.tex").read_text(encoding="utf-8")
    assert r"| high | =50% \<true\> \& real\_ | **1.0000**\* | **1.0000** |" in markdown
    assert r"=50\% \textless{}true\textgreater{} \& real\_ & \textbf{1.0000}$^*$" in latex
    assert r"\underline" in latex
    assert read_table(directory / "comparison.csv")[0]["method"].startswith("'=")


def test_runs_with_different_items_require_shared(
    benchmark_directory, method_directories, oracle_run, score_directory, directory, capsys
):
    subset = shutil.copytree(benchmark_directory, directory / "Shop")
    write_table(subset / "files/test.csv", read_table(subset / "files/test.csv")[:9])
    subset_run = score_directory(subset, method_directories[1], directory / "subset")
    with pytest.raises(StyleFlowError, match=r"items of Shop \(.*: 12, .*subset: 9, .*--shared"):
        main(to_argv("compare", oracle_run, subset_run))
    capsys.readouterr()
    main(to_argv("compare", oracle_run, subset_run, "--shared", "-o", directory / "tables"))
    assert "9 pairs." in capsys.readouterr().out
    results = json.loads((directory / "tables/shared-1/results.json").read_bytes())
    assert results["datasets"]["Shop"]["catalogue"] == 9


def test_runs_with_different_protocols_are_rejected(
    benchmark_directory, method_directories, oracle_run, score_directory, directory
):
    score_directory(benchmark_directory, method_directories[1], directory, "--protocol", "authors")
    with pytest.raises(StyleFlowError, match="differ in protocol"):
        main(to_argv("compare", oracle_run, directory))


def test_published_rows_are_added_for_the_papers_datasets(
    benchmark_directory, method_directories, score_directory, directory, capsys
):
    shutil.copytree(benchmark_directory, directory / "FashionVC")
    shutil.copytree(method_directories[0] / "Shop", directory / "generated" / "FashionVC")
    score_directory(directory / "FashionVC", directory / "generated", directory / "run")
    main(to_argv("compare", directory / "run"))
    stdout = capsys.readouterr().out
    assert "| high | StyleFlow (published) | 0.4811 | 0.9339 | 0.5798 |" in stdout
    assert "same noise for every batch" in stdout

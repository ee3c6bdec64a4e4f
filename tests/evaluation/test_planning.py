"""The evaluation reads tables as shops and benchmarks provide them."""

from tests.evaluation.helpers import create_test_rows, export_list
from tests.support.synthetic_data import write_table


def test_benchmark_test_table_alone_gives_the_directorys_items(benchmark_directory, directory):
    expected = export_list(benchmark_directory, directory / "expected")
    assert export_list(benchmark_directory / "files" / "test.csv", directory / "actual") == expected


def test_columns_map_a_shops_headers(directory):
    headers = {"seed": "Worn With", "target": "Image Src", "high": "Body", "split": "Set"}
    rows = [{name: row[name] for name in headers} for row in create_test_rows(directory, 2)]
    expected = export_list(write_table(directory / "pairs.csv", rows), directory / "expected")
    shop_rows = [{headers[name]: cell for name, cell in row.items()} for row in rows]
    table = write_table(directory / "pairs.csv", shop_rows)
    flags = ["--columns", *(f"{name}={header}" for name, header in headers.items())]
    assert export_list(table, directory / "actual", *flags) == expected

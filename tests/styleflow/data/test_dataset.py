import json

import pytest

from styleflow import StyleFlowError
from styleflow.data.dataset import load_pairs
from styleflow.data.selection import DataSelection
from tests.support.synthetic_data import create_benchmark, create_pair_rows, write_table

CSV_DIALECTS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "upper-case header": lambda text: text.replace("seed,target", " Seed , TARGET"),
    "empty rows": lambda text: text.replace("\r\n", "\r\n,,,,\r\n\r\n"),
    "title line": lambda text: "Spring pairs, seed and target\r\n\r\n" + text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "backslashes": lambda text: text.replace("/", "\\"),
    "CR line endings": lambda text: text.replace("\r\n", "\r"),
    "repeated header": lambda text: text + text.splitlines()[0],
}


def summarize_pairs(dataset):
    """Return the fields of each pair that do not depend on the table's path or format."""
    return sorted(
        (pair.id, pair.split, pair.category, *pair.get_instructions().values())
        for pair in dataset.pairs
    )


def test_benchmark_report_lists_duplicates_missing_images_and_leaks(directory):
    create_benchmark(directory / "FashionVC")
    create_benchmark(directory / "ExpReduced", train=4, valid=1, test=1)
    table_directory = directory / "FashionVC" / "files"
    first_row = (table_directory / "train.csv").read_bytes().splitlines(keepends=True)[1]
    for path in (table_directory / "train.csv", table_directory / "valid.csv"):
        path.write_bytes(path.read_bytes() + first_row)
    (directory / "FashionVC" / "img" / "3.jpg").unlink()

    dataset = load_pairs([directory])
    report = dataset.format_report()
    assert "FashionVC: 23 pairs (8 train, 3 valid, 12 test)" in report
    assert "2 rows repeat" in report
    assert "train.csv, row 5" in report
    assert "3.jpg: no such file" in report
    assert "(valid)" in report
    pair = dataset.get_split("test")[-1]
    assert "  " not in pair.medium
    assert pair.category in pair.template.lower()
    assert pair.id == "21_1021"


def test_select_size_uses_the_benchmark_size_only_on_request(directory):
    dataset = load_pairs([create_benchmark(directory / "ExpReduced", train=1, valid=0, test=0)])
    pair, sizes = dataset.pairs[0], [(96, 64), (64, 96), (128, 192), (256, 256)]
    assert dataset.select_size(pair, sizes, use_benchmark_size=True) == (224, 224)
    assert dataset.select_size(pair, sizes, use_benchmark_size=False) == (128, 192)


@pytest.mark.parametrize("dialect", CSV_DIALECTS)
def test_csv_dialect_gives_the_same_pairs(directory, dialect):
    standard_path = write_table(directory / "standard.csv", create_pair_rows(directory, 6))
    text = CSV_DIALECTS[dialect](standard_path.read_bytes().decode())
    (directory / "dialect.csv").write_bytes(text.encode())
    dataset = load_pairs([directory / "dialect.csv"])
    assert summarize_pairs(dataset) == summarize_pairs(load_pairs([standard_path]))
    assert dataset.skipped == []


def test_jsonl_and_saved_split_give_the_same_pairs_as_csv(directory):
    rows = create_pair_rows(directory, 20)
    (directory / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    dataset = load_pairs([write_table(directory / "pairs.csv", rows)])
    split_path = directory / "run" / "split.jsonl"
    dataset.save(split_path)
    expected = summarize_pairs(dataset)
    assert summarize_pairs(load_pairs([directory / "pairs.jsonl"])) == expected
    assert summarize_pairs(load_pairs([directory / "run"])) == expected
    subset = load_pairs([write_table(directory / "subset.csv", rows[::3])], saved_split=split_path)
    assert set(summarize_pairs(subset)) < set(expected)


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        (b"", "is empty"),
        (b"seed,target\n", "has no pairs"),
        (b"seed,goal\na,b\n", r'no column "target" \(found: seed, goal'),
        (b"seed,target,Seed\na,b,c\n", 'two columns for "seed"'),
        (b"seed,target,instruction\na,b,red, long\n", "row 2 has more cells"),
        (b'seed,target,instruction\na,b,"red\nc,d,blue\n', "row 2.*never closed"),
        (b"seed,target,split\na,b,later\n", 'row 2: the split "later"'),
        (b'seed,target,instruction\na,b,"red\nc,d,"blue"\n', "row 2.*never closed"),
        (b"seed,target\na\0,b\n", "not a text table"),
        (b"seed,target\nhttps://shop.example/a.jpg,b\n", "is a URL"),
        (b"sku,image,category\n1,a,top\n", "not which go together"),
        (b"outfit,sku\n1,a\n", "no images"),
        (b"outfit,image\n1,a\n", "--columns category="),
        (b"seed,target\na,b\n", "No row.*row 2"),
        (b"outfit,image,category\n1,a,top\n", "--seed-categories.*top"),
    ],
)
def test_invalid_table_is_rejected(directory, content, expected_error):
    (directory / "pairs.csv").write_bytes(content)
    with pytest.raises(StyleFlowError, match=expected_error):
        load_pairs([directory / "pairs.csv"])


def test_outfit_products_are_paired_by_category(directory):
    rows = create_pair_rows(directory, 8)
    products = [
        {"Outfit ID": index, "image": row[column], "category": category, "colour": "red"}
        for index, row in enumerate(rows)
        for column, category in (("seed", "Tops"), ("target", row["category"]))
    ]
    selection = DataSelection(seed_categories=["Skirt"], target_categories=["tops"])
    pairs = load_pairs([write_table(directory / "products.csv", products)], selection).pairs
    assert [pair.target for pair in pairs] == [str(directory / row["seed"]) for row in rows[4:]]
    assert pairs[0].category == "top"
    assert pairs[0].medium == "Generate an image of a red top"

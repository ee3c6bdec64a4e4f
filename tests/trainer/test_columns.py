from tests.support.processes import to_argv
from tests.support.synthetic_data import create_pair_rows, write_table
from trainer.__main__ import main


def test_columns_option_joins_products_to_outfits(directory, capsys):
    products, members = [], []
    for index, row in enumerate(create_pair_rows(directory, 4)):
        for path, category in ((row["seed"], "Blouse"), (row["target"], "Trousers")):
            products.append({"Code": len(products), "File": path, "Type": category})
            members.append({"Look": index, "Code": products[-1]["Code"]})
    main(
        to_argv(
            write_table(directory / "products.csv", products),
            write_table(directory / "looks.csv", members),
            *("-o", directory / "run", "--dry-run"),
            *("--columns", "outfit=Look", "product=Code", "image=File", "category=Type"),
            *("--seed-categories", "top", "--target-categories", "trousers"),
        )
    )
    stdout = capsys.readouterr().out
    assert "File (as image)" in stdout
    assert "looks: 4 pairs" in stdout

import subprocess
import sys

import pytest

from styleflow.data.columns import read_table
from styleflow.data.decoding import decode_text
from styleflow.data.table_reader import Schema
from styleflow.errors import StyleFlowError

PRODUCTS = Schema(["image"], ["id", "name", "colourway"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_short_text_is_decoded_without_a_warning(encoding, caplog):
    for text in ["", "é", "€5", "ÀÉÎÕÜ ñçß", "½ × ¾ ° ™", "a “rosé” skirt – 1", "charset=latin1 €"]:
        assert decode_text(text.encode(encoding)) == text
    assert not caplog.records


def test_read_table_maps_columns_and_cleans_cells(tmp_path):
    path = tmp_path / "shop.csv"
    markup = "<style>p {}</style><p>Silk &amp; wool</p><p>skirt</p>"
    path.write_text(f'Stock\nSKU;Photo;Body HTML;Tone\n17.0;a.jpg;"{markup}";N/A\n', "utf-8")
    columns = ["image=Photo", "name=Body HTML", "colorway=Tone"]
    (row,) = read_table(path, PRODUCTS, columns, {"id": ["id", "sku"]})
    assert row.fields == {
        "image": "a.jpg",
        "id": "17",
        "name": "Silk & wool skirt",
        "colourway": "",
    }
    assert row.location == f"{path}, row 3"
    with pytest.raises(StyleFlowError, match='no column "image".*--columns image='):
        read_table(path, PRODUCTS)


def test_cell_above_the_csv_module_default_limit_is_read(tmp_path):
    path = tmp_path / "shop.csv"
    path.write_text(f'image,name\na.jpg,"{"x" * 200_000}"\n', "utf-8")
    assert [len(row.fields["name"]) for row in read_table(path, PRODUCTS)] == [200_000]


def test_without_calamine_csv_is_read_and_workbook_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("image\na.jpg\n", "utf-8")
    program = f"""
import pathlib, sys
sys.modules["python_calamine"] = None
from styleflow.data.columns import Schema, read_table
for name in "a.csv", "a.xlsx":
    print(next(read_table(pathlib.Path({str(tmp_path)!r}, name), Schema(["image"]))).fields)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout.strip() == "{'image': 'a.jpg'}"
    assert 'a.xlsx needs a workbook reader. Save it as "CSV UTF-8"' in result.stderr

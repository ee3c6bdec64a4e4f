import json

import pytest
import xlsxwriter
from PIL import Image, PngImagePlugin
from pypdf import PdfReader

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.board import create_line_sheet
from styleflow.board.table import read_piece_table
from tests.support.processes import to_argv
from tests.support.synthetic_data import create_garment_image

TABLE = """Autumn prices
SKU;Name;Price;Sizes;Photo;Look;Cost
007;eBay shirt;1.299,50 €;XS–XL;Photos\\A.PNG;1, 2;12.34
B-2;Wide jeans;89.50;24-34;photos/b.png;1;N/A
C-3;Pleated skirt;TBD;N/A;photos/c.png;;
;;;;photos/c.png;2;
"""


@pytest.fixture
def write_table(directory):
    (directory / "photos").mkdir()
    generated = PngImagePlugin.PngInfo()
    generated.add_text("prompt", json.dumps({"1": {"class_type": "VAEDecode", "inputs": {}}}))
    for name, shape, info in ("a", "top", None), ("b", "trousers", None), ("c", "skirt", generated):
        create_garment_image(shape, "blue").save(directory / f"photos/{name}.png", pnginfo=info)

    def write(text):
        (directory / "pieces.csv").write_text(text, encoding="utf-8")
        return directory / "pieces.csv"

    return write


def write_workbook(path, price, number_format):
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet("Empty")
        sheet = workbook.add_worksheet("Pieces")
        sheet.write_row("AA3", ["image", "price"])
        sheet.write("AA4", "a.png")
        sheet.write("AB4", price, workbook.add_format({"num_format": number_format}))
    return path


def test_command_prints_each_look_then_the_list(write_table, directory, capsys):
    main(to_argv("board", "--table", write_table(TABLE), "-o", directory / "sheet.pdf"))
    pages = [page.extract_text() for page in PdfReader(directory / "sheet.pdf").pages]
    shirt = "eBay shirt\n1.299,50 €\n007 · XS–XL"
    jeans, skirt = "Wide jeans\n89.50\nB-2 · 24-34", "Pleated skirt\nTBD\nC-3"
    counts = [[page.count(text) for text in (shirt, jeans, skirt, "CONCEPT")] for page in pages]
    assert counts == [[1, 1, 0, 0], [1, 0, 1, 1], [1, 1, 1, 1]]
    assert [page.splitlines()[0] for page in pages] == ["Look 1", "Look 2", "Line sheet"]
    assert "12.34" not in "".join(pages)
    assert "N/A" not in "".join(pages)
    assert capsys.readouterr().err.count("columns Cost") == 1


def test_list_continues_on_further_pages(write_table):
    table = write_table("image,name\n" + "".join(f"photos/a.png,Shirt {n}\n" for n in range(9)))
    pages = create_line_sheet(table).pages
    counts = [sum("Shirt" in getattr(e, "text", "") for e in page.elements) for page in pages]
    assert counts == [8, 1]


def test_columns_override_the_name_and_the_image(write_table, directory):
    mask = Image.new("L", Image.open(directory / "photos/a.png").size)
    mask.paste(255, (10, 10, 40, 20))
    mask.save(directory / "mask.png")
    table = write_table(
        "image,name,category,concept,mask,look\n"
        'photos/a.png,Oxford,shirt,Yes,mask.png,"Rain, then sun"\n'
        'photos/c.png,Tulip,skirt,no,,"rain, then Sun."\n'
    )
    [page] = create_line_sheet(table, list_pieces=False).pages
    lines = {e.text: e for e in page.elements if hasattr(e, "text")}
    assert lines["Oxford"].baseline < lines["CONCEPT"].baseline < lines["Tulip"].baseline
    assert " ".join(lines).startswith("Rain, then sun")
    assert next(e.image.size for e in page.elements if hasattr(e, "image")) == (30, 10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,price\nShirt,1", 'no column "image"'),
        ("image,name\n", "must have 1 to 512 rows"),
        ("image\n" + "photos/a.png\n" * 513, "must have 1 to 512 rows"),
        ("image,name\n,Shirt", "row 2 has no image"),
        ("image,name\nphotos/a.png,週末", "row 2, name: the font cannot draw"),
        ("image,concept\nphotos/a.png,maybe", 'row 2: concept is "maybe"'),
        ("image,look\n" + "photos/a.png,1\n" * 9, '"Look 1" has 9 pieces'),
        ("image,name\nx.png,Top\ny.png,Top", "row 2: .*x.png: no such.*\n.*row 3: .*y.png"),
    ],
    ids=lambda value: value[:24],
)
def test_invalid_table_is_rejected(write_table, text, message):
    with pytest.raises(StyleFlowError, match=message):
        create_line_sheet(write_table(text))


def test_command_never_replaces_an_image_of_the_table(write_table, directory):
    arguments = ["--table", write_table(TABLE), "-o", directory / "photos/b.png", "--overwrite"]
    with pytest.raises(StyleFlowError, match="input"):
        main(to_argv("board", *arguments))


@pytest.mark.parametrize(
    ("price", "number_format", "expected"),
    [
        (89.5, '"£"#,##0.00', "£89.50"),
        (1299, "#,##0.00\\ [$€-407];[Red]\\-#,##0.00\\ [$€-407]", "1,299.00 €"),
        (120, '_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_);_(@_)', "$120.00"),
        (1.005, "0.00", "1.01"),
        (44.5, "[$CHF] 0", "CHF 45"),
        (417, "00000", "00417"),
        (17.9 * 3, "General", "53.7"),
        ("89.50", '"£"0', "89.50"),
    ],
)
def test_workbook_price_is_printed_as_displayed(directory, price, number_format, expected):
    path = write_workbook(directory / "pieces.xlsx", price, number_format)
    assert [piece.price for piece in read_piece_table(path).locations] == [expected]


@pytest.mark.parametrize("number_format", ["d-mmm", "0%", "# ?/?"])
def test_unsupported_number_format_is_rejected(directory, number_format):
    with pytest.raises(StyleFlowError, match="row 4: price is stored as .* Type it as text"):
        read_piece_table(write_workbook(directory / "pieces.xlsx", 46000, number_format))

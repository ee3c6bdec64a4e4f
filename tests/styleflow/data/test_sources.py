"""Tables as shops and spreadsheets export them."""

import json
import os
import shutil
import sys
import unicodedata

import pytest
import xlsxwriter
from PIL import Image

from styleflow import StyleFlowError
from styleflow.data.dataset import load_pairs
from styleflow.data.image_paths import ImageResolver, format_path_cell
from styleflow.data.selection import DataSelection
from styleflow.data.table_reader import read_list
from tests.support.synthetic_data import create_benchmark, create_garment_image

INSTRUCTION = "a crêpe skirt – women’s"


@pytest.fixture(autouse=True)
def create_images(directory):
    for index, name in enumerate("abcdef"):
        create_garment_image("skirt", "red", index).save(directory / f"{name}.jpg")


def write_text(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def load_selection(paths, seeds=(), targets=(), columns=(), **options):
    selection = DataSelection(seed_categories=seeds, target_categories=targets, columns=columns)
    return load_pairs(paths, selection, **options)


def load_text(directory, text, *categories, **options):
    return load_selection([write_text(directory / "pairs.csv", text)], *categories, **options)


def list_names(dataset):
    """Return "ab" for the pair a.jpg, b.jpg."""
    return [pair.seed[-5] + pair.target[-5] for pair in dataset.pairs]


@pytest.mark.parametrize(
    ("filename", "encoding", "delimiter"),
    [("a.csv", "cp1252", ";"), ("a.txt", "utf-16", "\t"), ("a.tsv", "utf-8", "\t")],
)
def test_text_encodings_are_read(directory, filename, encoding, delimiter):
    text = f"seed,target,instruction\r\na.jpg,b.jpg,{INSTRUCTION}\r\n".replace(",", delimiter)
    [pair] = load_selection([write_text(directory / filename, text, encoding)]).pairs
    assert pair.high == INSTRUCTION


def test_workbook_sheets_are_joined_with_numeric_ids_and_merged_cells(directory):
    with xlsxwriter.Workbook(directory / "shop.xlsx") as workbook:
        workbook.add_worksheet("Notes").write("A1", "Spring export")
        products = workbook.add_worksheet("Products")
        products.write_row("B3", ["SKU", "Image", "Category", "Caption"])
        products.write_row("B4", [17, "a.jpg", "top"])
        products.write_row("B5", [18, "b.jpg", "skirt", INSTRUCTION])
        products.write_row("B6", [19, "c.jpg", "skirt"])
        outfits = workbook.add_worksheet("Outfits")
        outfits.write_column("B1", ["SKU", "17", "18", "19"])
        outfits.write_column("A1", ["Outfit", 1])
        outfits.merge_range("A3:A4", "1")
    dataset = load_selection([directory / "shop.xlsx"], ["top"], ["skirt"])
    assert list_names(dataset) == ["ab", "ac"]
    assert dataset.pairs[0].high == INSTRUCTION
    assert 'sheet "Notes" has no column' in dataset.format_report()


def test_corrupt_workbook_is_rejected(directory):
    with pytest.raises(StyleFlowError, match="a.xlsx cannot be read as a workbook"):
        load_selection([write_text(directory / "a.xlsx", "seed,target")])


def test_multiline_cell_with_commas_is_read(directory):
    text = 'seed,target,instruction\na.jpg,b.jpg,"navy, pleated, midi\nskirt"\nc.jpg,d.jpg,jeans\n'
    pairs = load_text(directory, text).pairs
    assert [(p.row, p.high) for p in pairs] == [(2, "navy, pleated, midi skirt"), (4, "jeans")]


def test_id_is_not_an_attribute(directory):
    dataset = load_text(directory, "seed,target,category_id,color_id\na.jpg,b.jpg,17,09\n")
    assert dataset.pairs[0].get_instructions() == {}
    assert "not used: category_id, color_id." in dataset.format_report()
    row = {"seed": "a.jpg", "target": "b.jpg", "category": "skirt", "category_id": 17, "color": 9}
    [pair] = load_selection([write_text(directory / "a.jsonl", json.dumps(row))]).pairs
    assert (pair.low, pair.medium) == ("Generate an image of a skirt", "")


@pytest.mark.parametrize("header", ["description", "Caption"])
def test_description_is_the_instruction(directory, header):
    dataset = load_text(directory, f"seed,target,{header},price\na.jpg,b.jpg,a navy skirt,5\n")
    assert dataset.pairs[0].high == "a navy skirt"
    assert f"{header} (as instruction); not used: price." in dataset.format_report()


def test_caption_file_fills_an_empty_instruction(directory):
    for name in "bd":
        write_text(directory / f"{name}.txt", f"{INSTRUCTION}\n", "utf-8-sig")
    pairs = load_text(directory, "seed,target,prompt\na.jpg,b.jpg,\nc.jpg,d.jpg,jeans\n").pairs
    assert [pair.high for pair in pairs] == [INSTRUCTION, "jeans"]


def test_placeholders_are_empty_cells(directory):
    header = "seed,target,category,colour,fit,material,details,group,split"
    [pair] = load_text(directory, f"{header}\na.jpg,b.jpg,skirt,navy,N/A,#N/A,-,NULL,nan\n").pairs
    assert (pair.high, pair.medium, pair.group) == ("", "Generate an image of a navy skirt", "")


@pytest.mark.parametrize(
    ("outfit_ids", "expected_names", "expected_note"),
    [
        (["1", "", "2", "2", "3", ""], ["ab", "cd", "ef"], "continues the outfit above"),
        (["1", "1.0", "", "", "3", "3"], ["ab", "ef"], "2 rows have no outfit id (first: row 4)"),
    ],
)
def test_empty_outfit_ids(directory, outfit_ids, expected_names, expected_note):
    rows = map(",".join, zip(outfit_ids, "abcdef", ["top", "skirt"] * 3, strict=True))
    text = "outfit,image,category\n" + "\n".join(rows).replace(",top", ".jpg,top")
    dataset = load_text(directory, text.replace(",skirt", ".jpg,skirt"), ["top"], ["skirt"])
    assert list_names(dataset) == expected_names
    assert expected_note in dataset.format_report()


def test_category_spellings_match_and_related_categories_are_named(directory):
    text = (
        "outfit,image,category\n1,a.jpg,top\n1,b.jpg,skirt\n2,c.jpg,Tops\n2,d.jpg,Skirts\n"
        "3,e.jpg,blouse\n3,f.jpg,skirt\n"
    )
    dataset = load_text(directory, text, ["top"], ["skirt"])
    assert list_names(dataset) == ["ab", "cd"]
    assert 'blouse (1), which "top" does not select' in dataset.format_report()
    assert "1 of 3 outfits" in dataset.format_report()
    assert len(load_text(directory, text, ["top", "blouses"], ["bottoms"]).pairs) == 3


def test_categories_filter_a_table_of_pairs(directory):
    text = "seed,target,category\na.jpg,b.jpg,Skirts\na.jpg,c.jpg,shoes\n"
    assert list_names(load_text(directory, text, [], ["skirt"])) == ["ab"]
    with pytest.raises(StyleFlowError, match='"hat".*Skirts'):
        load_text(directory, text, [], ["hat"])
    with pytest.raises(StyleFlowError, match="--seed-categories.*seed_category"):
        load_text(directory, text, ["top"])


def test_shop_export_is_mapped_and_joined_to_outfits(directory):
    products = write_text(
        directory / "products.csv",
        "Handle,Body (HTML),Category,Type,Image Src\n"
        f"tee,,Apparel,Top,{directory.name}/a.jpg\n"
        "skirt,<p>Navy &amp; red</p>,Apparel,Skirt,https://shop.example/files/b.jpg?v=1\n"
        "skirt,,,,c.jpg\n",
    )
    outfits = write_text(directory / "looks.csv", "Look,Piece\n1,tee\n1,skirt\n1,deleted\n")
    columns = ["image=Image Src", "category=Type", "instruction=Body (HTML)"]
    columns += ["outfit=Look", "product=Piece"]
    dataset = load_selection([products, outfits], ["top"], ["skirt"], columns=columns)
    assert list_names(dataset) == ["ab"]
    assert (dataset.pairs[0].category, dataset.pairs[0].high) == ("skirt", "Navy & red")
    assert '(first: "deleted", row 4)' in dataset.format_report()


@pytest.mark.parametrize(
    ("entry", "expected_error"),
    [("colour=Farbe", '"Farbe": no table has'), ("size=target", "FIELD is one of")],
)
def test_invalid_mapping_is_rejected(directory, entry, expected_error):
    with pytest.raises(StyleFlowError, match=expected_error):
        load_text(directory, "seed,target\na.jpg,b.jpg\n", columns=[entry])


def test_benchmark_table_is_read_alone(directory):
    root = create_benchmark(directory / "FashionVC", train=2, valid=0, test=2)
    assert load_selection([root / "files" / "test.csv"]).pairs == load_selection([root]).get_split(
        "test"
    )


def test_user_table_may_be_named_split_jsonl(directory):
    row = {"seed": "a.jpg", "target": "b.jpg", "split": "train"}
    assert list_names(load_selection([write_text(directory / "split.jsonl", json.dumps(row))])) == [
        "ab"
    ]


def test_saved_pairs_are_not_filtered_or_mapped_again(directory):
    dataset = load_text(directory, "seed,target,category\na.jpg,b.jpg,blouse\n")
    dataset.save(directory / "run" / "split.jsonl")
    [pair] = load_selection(
        [directory / "run"], ["skirt"], ["blouse"], columns=["category=Type"]
    ).pairs
    assert pair.get_instructions() == dataset.pairs[0].get_instructions()


def test_name_matches_its_file_in_any_case_or_unicode_form(directory):
    (directory / "Photos").mkdir()
    (directory / "b.jpg").rename(directory / "Photos" / unicodedata.normalize("NFD", "Crêpe.JPG"))
    assert len(load_text(directory, "seed,target\na.jpg,photos\\crêpe.jpg\n").pairs) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems require Unicode file names")
def test_file_name_that_is_not_utf8_is_found_and_saved(directory):
    path = str((directory / "b.jpg").rename(directory / os.fsdecode(b"cr\xeape.jpg")))
    load_text(directory, "seed,target\na.jpg,crêpe.jpg\n").save(directory / "split.jsonl")
    assert load_selection([directory]).pairs[0].target == path
    assert ImageResolver(directory).resolve_cell(format_path_cell(path)) == path


def test_fully_transparent_image_is_skipped(directory):
    Image.new("RGBA", (64, 64)).save(directory / "blank.png")
    dataset = load_text(directory, "seed,target\na.jpg,b.jpg\nblank.png,c.jpg\n")
    assert "fully transparent" in dataset.skipped[0][1]


@pytest.mark.parametrize(
    ("filename", "text"),
    [
        ("list.csv", 'a red, long skirt\n\n"jeans"\n'),
        ("list.csv", "Instruction\na red, long skirt\njeans\n"),
        ("list.csv", 'id;prompt\n1;"a red, long skirt"\n2;jeans\n3;\n'),
        ("list.txt", "a red, long skirt\r\njeans"),
        ("list.jsonl", '{"prompt": "a red, long skirt"}\n{"prompt": "jeans"}'),
    ],
)
def test_read_list(directory, filename, text):
    assert read_list(write_text(directory / filename, text)) == ["a red, long skirt", "jeans"]


def test_read_list_rejects_several_unlabelled_columns(directory):
    with pytest.raises(StyleFlowError, match="several columns"):
        read_list(write_text(directory / "list.csv", "id,idea\n1,a red skirt\n"))


def write_workbook(path, sheets):
    with xlsxwriter.Workbook(path) as workbook:
        for name, cells in sheets.items():
            workbook.add_worksheet(name).write_column(0, 0, cells)
    return path


def test_list_has_every_labelled_sheet_and_no_placeholder(directory, caplog):
    sheets = {
        "Notes": ["For May"],
        "A": ["Instruction", "a skirt", "N/A"],
        "B": ["Prompt", "boots"],
    }
    assert read_list(write_workbook(directory / "a.xlsx", sheets)) == ["a skirt", "boots"]
    assert 'sheet "Notes" has no column "instruction"' in caplog.text
    table = write_text(directory / "a.csv", "instruction,notes\njeans,x\nN/A,y\n-,z\n```\n")
    assert read_list(table) == ["jeans"]


def test_list_with_several_unlabelled_sheets_is_refused(directory):
    path = write_workbook(directory / "a.xlsx", {"Notes": ["For May"], "Ideas": ["a skirt"]})
    with pytest.raises(StyleFlowError, match=r"several sheets \(Notes, Ideas\)"):
        read_list(path)


def load_shop(directory, product_ids, member_ids):
    products = "id,name,category,image\n{},Linen top,top,a.jpg\n{},Mia midi skirt,skirt,b.jpg\n"
    paths = [
        write_text(directory / "products.csv", products.format(*product_ids)),
        write_text(directory / "looks.csv", "outfit,product_id\n1,{}\n1,{}\n".format(*member_ids)),
    ]
    return load_selection(paths, ["top"], ["skirt"])


@pytest.mark.parametrize("member_ids", [(17, 4170), ("1.70E+01", "04170"), ("17.00", '"4,170"')])
def test_shop_export_joins_on_id_in_any_number_format_and_uses_name(directory, member_ids):
    [pair] = load_shop(directory, (17, 4170), member_ids).pairs
    assert (pair.target, pair.high) == (str(directory / "b.jpg"), "Mia midi skirt")


@pytest.mark.parametrize(
    ("product_ids", "member_ids", "message"),
    [
        (["8.41235E+12"] * 2, (8412345678901, 8412345678902), "row 2: .* has rounded"),
        (("12-05", "12-06"), ("2027-12-05", "2027-12-06"), '"12-05".* numbers or dates'),
        (("017", "0017"), (17, 17), "not in the table of products"),
    ],
)
def test_id_that_a_spreadsheet_changed_is_explained(directory, product_ids, member_ids, message):
    with pytest.raises(StyleFlowError, match=message):
        load_shop(directory, product_ids, member_ids)


def test_category_in_two_unicode_forms_is_listed_once(directory):
    text = "outfit,category,image\n1,b\u00e9ret,a.jpg\n1,be\u0301ret,b.jpg\n"
    with pytest.raises(StyleFlowError, match="some of: b\u00e9ret \\(2\\)\\.$"):
        load_text(directory, text)


def test_saved_pairs_are_found_after_a_parent_directory_is_renamed(directory, tmp_path):
    load_text(directory, "seed,target\na.jpg,b.jpg\n").save(directory / "run" / "split.jsonl")
    renamed = directory.rename(tmp_path / "renamed")
    [pair] = load_selection([renamed / "run"]).pairs
    assert (pair.seed, pair.target) == (str(renamed / "a.jpg"), str(renamed / "b.jpg"))
    shutil.copy(renamed / "c.jpg", renamed / "b.jpg")
    with pytest.raises(StyleFlowError, match="Pass the data's new path"):
        load_selection([renamed / "run"])

import itertools
import pickle
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from pypdf import PdfReader

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.board import create_board, outfit_board
from styleflow.board.bitmap import CompressedImage
from styleflow.board.layout import lay_out_page
from styleflow.board.page import Bitmap, TextLine
from styleflow.board.piece import Piece, PieceLoader, Product
from styleflow.catalog import Catalog
from styleflow.images.font import measure_text
from styleflow.scoring.compatibility import SLOTS
from styleflow.tasks.recolour import recolour_garment
from tests.support.paths import EXAMPLES_DIRECTORY, SEED_PATH
from tests.support.processes import to_argv
from tests.support.synthetic_data import create_garment_image


@pytest.fixture
def paths(directory):
    """Images whose file names give their slots."""
    shapes = {"boots": "skirt", "jeans": "trousers", "bag": "skirt", "shirt": "top", "coat": "top"}
    for name, shape in shapes.items():
        create_garment_image(shape, "blue").save(directory / f"{name}.png")
    return {name: directory / f"{name}.png" for name in shapes}


def create_piece(slot, size, label=""):
    image = Image.new("RGBA", size)
    return Piece(image, CompressedImage.encode(image), slot, label or slot, (0, 0, 0))


def list_boxes(page):
    return [element.box for element in page.elements if isinstance(element, Bitmap)]


def list_texts(page):
    return [element.text for element in page.elements if isinstance(element, TextLine)]


def test_pieces_are_placed_as_worn_in_any_input_order(paths):
    [page] = create_board([list(paths.values())]).pages
    labels = {e.text: e for e in page.elements if isinstance(e, TextLine)}  # the last of each
    assert labels["Coat"].left < labels["Shirt"].left < labels["Bag"].left
    assert abs(labels["Shirt"].left - labels["Jeans"].left) < 10
    assert labels["Shirt"].baseline < labels["Jeans"].baseline
    assert labels["Bag"].baseline < labels["Boots"].baseline


@pytest.mark.parametrize(
    ("jacket_size", "min_ratio", "max_ratio"),
    [((80, 100), 1, 1.2), ((120, 100), 0.9, 1.2), ((45, 100), 1.6, 1.9)],
    ids=["cropped", "spread sleeves", "long coat"],
)
def test_jacket_height_is_in_proportion_to_the_top(jacket_size, min_ratio, max_ratio):
    pieces = [create_piece("jacket", jacket_size), create_piece("top", (84, 100))]
    jacket, top = list_boxes(lay_out_page(pieces, "", "", "16:9"))
    assert min_ratio < jacket.height / top.height < max_ratio


@pytest.mark.parametrize("trouser_size", [(38, 100), (70, 100)], ids=["narrow", "legs apart"])
@pytest.mark.parametrize("boot_size", [(100, 95), (50, 100)], ids=["ankle", "knee"])
def test_boots_are_much_shorter_than_trousers(trouser_size, boot_size):
    pieces = [create_piece("bottom", trouser_size, "Jeans"), create_piece("shoes", boot_size)]
    trousers, boots = list_boxes(lay_out_page(pieces, "", "", "16:9"))
    assert 0.2 < boots.height / trousers.height < 0.4


@pytest.mark.parametrize("page_format", ["16:9", "a4"])
def test_any_eight_pieces_fit_without_overlap(page_format):
    rng = random.Random(0)
    for _ in range(20):
        slots = rng.choices(rng.sample(SLOTS, rng.randint(1, 7)), k=rng.randint(1, 8))
        sizes = [(rng.randint(1, 60), rng.randint(1, 60)) for _ in slots]
        labels = ["merino " * rng.randint(1, 57) for _ in slots]
        pieces = list(map(create_piece, slots, sizes, labels, strict=True))
        details = {"price": "£1 " * 20, "sizes": "XL " * 20, "product": Product("a " * 50, None)}
        pieces[::2] = [replace(piece, is_concept=True, **details) for piece in pieces[::2]]
        page = lay_out_page(pieces, "title " * 66, "caption " * 50, page_format)
        corners = [(x, y, x + width, y + height) for x, y, width, height in list_boxes(page)]
        assert len(corners) == len(pieces)
        corners += [
            (e.left, e.baseline - e.size, e.left + e.size * measure_text(e.text), e.baseline)
            for e in page.elements
            if isinstance(e, TextLine)
        ]
        assert all(min(c) > 0 and c[2] < page.width and c[3] < page.height for c in corners)
        for a, b in itertools.combinations(corners, 2):
            assert any(a[axis + 2] <= b[axis] or b[axis + 2] <= a[axis] for axis in (0, 1))


def test_label_belongs_to_one_piece(paths):
    looks = [[paths["shirt"], paths["jeans"]], [paths["coat"], paths["bag"]]]
    prices = ["£10", "£20", "£30", "£40"]
    pages = create_board(looks, labels=prices).pages
    assert [sorted(set(list_texts(p)) & set(prices)) for p in pages] == [prices[:2], prices[2:]]
    with pytest.raises(StyleFlowError, match="2 labels for 4 different pieces"):
        create_board(looks, labels=prices[:2])


def test_repeated_piece_needs_one_label(paths):
    looks = [[paths["shirt"], paths["jeans"]], [str(paths["shirt"]), paths["bag"]]]
    texts = list_texts(create_board(looks, labels=["£10", "£20", "£30"]).pages[1])
    assert {text for text in texts if "£" in text} == {"£10", "£30"}


def test_title_and_labels_appear_whole_and_as_typed(paths):
    title = "Autumn/Winter 2027 Womenswear Capsule"
    long_label = "Relaxed straight-leg jeans in washed organic selvedge denim, sizes 24 to 34, £129"
    labels = ["eBay dress", long_label, "Double-face coat 1\u00a0299,00\u00a0€"]
    look = [paths["shirt"], paths["jeans"], paths["coat"]]
    text = " ".join(list_texts(create_board([look], title=title, labels=labels).pages[0]))
    assert [expected for expected in (title, *labels) if expected not in text] == []


def test_label_decides_the_slot(paths, directory):
    path = paths["jeans"].rename(directory / "jeans-top-view.png")
    assert PieceLoader(None).load(path, "Blue jeans").slot == "bottom"
    assert PieceLoader(None).load(paths["shirt"], "Shirt dress", "top").slot == "dress"


def test_file_name_with_two_garments_does_not_decide_the_slot(directory):
    path = directory / "jeans-top-view.jpg"
    shutil.copy(EXAMPLES_DIRECTORY / "catalog" / "dark-blue-skinny-jeans.jpg", path)
    assert PieceLoader(None).load(path).slot == "bottom"


def test_recoloured_garment_has_its_name_and_the_requested_colour(directory):
    path = directory / "result.png"
    recolour_garment(EXAMPLES_DIRECTORY / "picks" / "jeans.png", "#B5651D").save(path)
    texts = list_texts(create_board([[path]]).pages[0])
    assert "jeans" in texts[texts.index("#B5651D") + 1].lower()


def test_small_piece_has_no_steps_in_a_sloping_outline():
    image = Image.new("RGB", (144, 192), (240, 240, 240))
    ImageDraw.Draw(image).polygon([(60, 30), (110, 30), (110, 160), (17, 160)], "navy")
    cutout = PieceLoader(None).load(image, "skirt").cutout.decode()
    page_alpha = cutout.getchannel("A").resize((376, 524), Image.Resampling.LANCZOS)
    rows = np.arange(40, 480)
    widths = np.asarray(page_alpha)[rows].sum(axis=1) / 255
    assert (widths - np.polyval(np.polyfit(rows, widths, 1), rows)).std() < 0.7


def test_board_holds_no_decoded_photo(directory):
    photo = Image.new("RGBA", (2000, 3000))
    photo.paste("navy", (100, 100, 1900, 2900))
    photo.save(directory / "dress.png", compress_level=1)
    piece = PieceLoader(None).load(directory / "dress.png")
    assert max(piece.cutout.size) == 2048
    assert len(pickle.dumps(piece)) < 200_000  # the photo has 24 MB


def test_pdf_holds_no_masked_pixels():
    image = Image.new("RGBA", (64, 64), (255, 0, 0, 0))
    image.paste("navy", (0, 0, 32, 64))
    assert CompressedImage.encode(image).decode().getpixel((60, 32)) == (240, 240, 240, 0)


def test_pdf_has_literal_text_and_images_at_their_own_resolution(paths, directory):
    garment = Image.new("RGB", (1500, 2000), "white")
    garment.paste((31, 42, 68), (100, 200, 1300, 1800))
    garment.save(directory / "dress.png")
    captions = [r") Tj \ <été>", "Выходные %"]
    looks = ["--look", directory / "dress.png", "--look", paths["jeans"], "--page", "a4"]
    main(to_argv("board", *looks, "--captions", *captions, "-o", directory / "board.PDF"))
    pages = PdfReader(directory / "board.PDF", strict=True).pages
    assert [page.extract_text().splitlines()[0] for page in pages] == captions
    assert "#1F2A44" in pages[0].extract_text()
    assert pages[0].images[0].image.size == pytest.approx((1200, 1600), abs=8)
    assert float(pages[0].mediabox.width) == pytest.approx(297 / 25.4 * 72, abs=0.1)


def test_command_replaces_only_its_own_pdf(paths, directory):
    arguments = to_argv("board", "--look", paths["jeans"], "-o", directory / "board.pdf")
    main(arguments)
    main(arguments)
    with (directory / "board.pdf").open("ab") as file:
        file.write(b"% an annotation")
    with pytest.raises(StyleFlowError, match="has been edited"):
        main(arguments)


def test_command_refuses_a_mistyped_path(paths, directory):
    with pytest.raises(StyleFlowError, match="caot.png: no such file"):
        main(to_argv("board", "--look", paths["jeans"], "caot.png", "-o", directory / "board.pdf"))


def test_mask_selects_the_garment(directory):
    photo, mask = Image.new("RGB", (300, 300), "red"), Image.new("L", (300, 300))
    photo.paste("blue", (10, 10, 50, 90))
    mask.paste(255, (10, 10, 50, 90))
    paths = directory / "skirt.png", directory / "mask.png"
    photo.save(paths[0]), mask.save(paths[1])
    main(to_argv("board", "--look", paths[0], "--mask", *paths, "-o", directory / "board.pdf"))
    [page] = PdfReader(directory / "board.pdf").pages
    assert page.images[0].image.size == (40, 80)
    assert "#0000FF" in page.extract_text()
    with pytest.raises(StyleFlowError, match="other.png has a mask, but is in no look"):
        create_board([[paths[0]]], masks={"other.png": paths[1]})


def test_unreadable_image_is_left_out(paths, directory):
    (directory / "hat.jpg").write_bytes(b"no")
    Image.new("RGBA", (64, 64)).save(directory / "scarf.png")
    board = create_board([[paths["jeans"], directory / "hat.jpg", directory / "scarf.png"]])
    assert len(list_boxes(board.pages[0])) == 1
    assert ["hat.jpg" in board.errors[0], "scarf.png" in board.errors[1]] == [True, True]
    with pytest.raises(StyleFlowError, match="No piece could be read.*hat.jpg"):
        create_board([[directory / "hat.jpg"]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"captions": ["a", "b"]}, "2 captions for 3 looks"),
        ({"captions": list("abcd")}, "4 captions for 3 looks"),
        ({"labels": ["a", "b"]}, "2 labels for 1 different"),
        ({"labels": ["a" * 401]}, "labels: .* has 401 characters"),
        ({"title": "Look 週末"}, "title: the font cannot draw 週末"),
        ({"captions": ["שבת"]}, "captions: the font cannot draw"),
    ],
)
def test_invalid_text_is_rejected_before_any_image_is_read(settings, message):
    with pytest.raises(StyleFlowError, match=message):
        create_board([["missing.png"]] * 3, **settings)


def test_sheet_puts_pages_side_by_side(paths):
    sheet = outfit_board([[paths["shirt"], paths["jeans"]]] * 3, ["δύο " * 80], columns=3)
    assert sheet.width / sheet.height == pytest.approx(3 * 16 / 9, rel=0.05)


def test_nearest_product_is_shown_only_under_a_concept(directory):
    skirt = EXAMPLES_DIRECTORY / "catalog" / "navy-midi-skirt.jpg"
    table = directory / "shop.csv"
    table.write_text(f"id,name,category,image\nS-17,Navy skirt,skirt,{skirt}\n", encoding="utf-8")
    loader = PieceLoader(Catalog(table))
    pieces = [loader.load(path, is_concept=True) for path in (skirt, SEED_PATH)]
    texts = list_texts(lay_out_page([*pieces, loader.load(skirt)], "", "", "16:9"))
    assert (texts.count("Nearest product"), texts.count("CONCEPT")) == (2, 2)
    assert (texts.count("S-17 Navy skirt"), texts.count("Nothing close")) == (1, 1)

import itertools
import random

import pytest
from PIL import Image
from pypdf import PdfReader

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.board import create_board, outfit_board
from styleflow.board.layout import lay_out_page
from styleflow.board.page import Bitmap, TextLine
from styleflow.board.piece import Piece
from styleflow.catalog import Catalog
from styleflow.scoring.compatibility import SLOTS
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
    images = {"jacket": Image.new("RGBA", jacket_size), "top": Image.new("RGBA", (84, 100))}
    pieces = [Piece(image, image, slot, slot, (0, 0, 0)) for slot, image in images.items()]
    jacket, top = list_boxes(lay_out_page(pieces, "", "", "16:9"))
    assert min_ratio < jacket.height / top.height < max_ratio


@pytest.mark.parametrize("page_format", ["16:9", "a4"])
def test_any_eight_pieces_fit_without_overlap(page_format):
    rng = random.Random(0)
    for _ in range(40):
        slots = rng.choices(rng.sample(SLOTS, rng.randint(1, 7)), k=rng.randint(1, 8))
        images = [Image.new("RGBA", (rng.randint(1, 60), rng.randint(1, 60))) for _ in slots]
        pieces = [Piece(i, i, slot, slot, (0, 0, 0)) for i, slot in zip(images, slots, strict=True)]
        page = lay_out_page(pieces, "", "", page_format)
        corners = [(x, y, x + width, y + height) for x, y, width, height in list_boxes(page)]
        assert len(corners) == len(pieces)
        assert all(min(c) > 0 and c[2] < page.width and c[3] < page.height for c in corners)
        for a, b in itertools.combinations(corners, 2):
            assert any(a[axis + 2] <= b[axis] or b[axis + 2] <= a[axis] for axis in (0, 1))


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
        ({"labels": ["a", "b"]}, "2 labels for a look of 1"),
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


def test_nearest_product_is_shown_only_in_its_own_slot():
    catalog = Catalog(EXAMPLES_DIRECTORY / "catalog")
    skirt = Image.open(EXAMPLES_DIRECTORY / "catalog" / "navy-midi-skirt.jpg")
    texts = list_texts(create_board([[SEED_PATH, skirt]], catalog=catalog).pages[0])
    assert texts.count("Nearest product") == 1
    assert {"navy-midi-skirt", "Bottom"} <= set(texts)

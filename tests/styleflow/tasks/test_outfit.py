import re
from unittest import mock

import pytest
from PIL import Image
from pypdf import PdfReader

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.images.io import list_product_files
from styleflow.metadata.png import read_metadata
from styleflow.tasks.outfit_attempts import parse_redo
from styleflow.text.slots import find_slot
from tests.support.paths import SEED_PATH
from tests.support.processes import to_argv
from tests.support.synthetic_data import create_garment_image, max_pixel_diff

pytestmark = pytest.mark.usefixtures("uncut_noise")
PIECES = ["wide-leg jeans", "a trench coat", "ankle boots", "a tote bag"]
OPTIONS = {"steps": 2, "size": (64, 96)}


def save_garment(directory, name):
    create_garment_image("top", "red").save(directory / name)
    return directory / name


def test_command_writes_pieces_boards_and_pdf(
    flux_directory, adapter_path, flux_pipeline, directory
):
    flags = ["--model", flux_directory, "--adapter", adapter_path, "--steps", 2, "--size", 64, 96]
    main(to_argv("outfit", SEED_PATH, *PIECES, "-n", 3, "-o", directory, *flags))
    pages = PdfReader(directory / "looks.pdf").pages
    assert len(pages) == len(list(directory.glob("look-?.png"))) == 3
    assert all(len(page.images) == 5 for page in pages)
    assert "Trench coat" in pages[2].extract_text()
    [boots] = directory.glob("look-2_ankle-boots_*.png")
    assert max_pixel_diff(flux_pipeline.again(boots), Image.open(boots)) <= 1


def test_redo_and_replacement_keep_the_other_pieces(flux_pipeline, directory):
    def list_pieces(pieces, **options):
        result = flux_pipeline.outfit(SEED_PATH, pieces, directory, 2, **options, **OPTIONS)
        return {path for look in result.pieces for path in look}

    first, redone = list_pieces(PIECES), list_pieces(PIECES, redo=["2:shoes"])
    [new_path] = redone - first
    assert new_path.name.startswith("look-2_ankle-boots")
    with mock.patch.object(flux_pipeline.generator, "encode_requests", side_effect=AssertionError):
        kept = list_pieces([save_garment(directory, "my skirt.png"), *PIECES[1:]])
    assert kept == {path for path in redone if "jeans" not in path.name}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["shirt.png"], ["bottom", "jacket", "shoes", "bag"]),
        (["jeans.png", "coat.png"], ["top", "shoes", "bag"]),
        (["dress.png"], ["jacket", "shoes", "bag"]),
    ],
)
def test_missing_slots_are_filled(flux_pipeline, directory, names, expected):
    seed, *others = (save_garment(directory, name) for name in names)
    [look] = flux_pipeline.outfit(seed, others, directory / "looks", **OPTIONS).pieces
    assert [find_slot(read_metadata(path).instruction) for path in look] == expected


def test_export_selects_the_pages_of_the_pdf(flux_directory, adapter_path, directory):
    flags = ["--model", flux_directory, "--adapter", adapter_path, "--steps", 2, "--size", 64, 96]
    main(to_argv("outfit", SEED_PATH, "jeans", "-n", 3, "--export", 3, 2, "-o", directory, *flags))
    texts = [page.extract_text() for page in PdfReader(directory / "looks.pdf").pages]
    assert [re.search(r"Look \d", text)[0] for text in texts] == ["Look 3", "Look 2"]
    assert len(list(directory.glob("look-?.png"))) == 3


def test_look_of_images_is_not_completed_on_request(flux_pipeline, directory):
    skirt = save_garment(directory, "mustard skirt_00001_.png")
    result = flux_pipeline.outfit(SEED_PATH, [skirt], directory, complete=False, **OPTIONS)
    [page] = PdfReader(result.pdf).pages
    assert (result.pieces, len(page.images)) == ([[]], 2)
    assert "Mustard skirt" in page.extract_text()
    assert "00001" not in page.extract_text()


def test_unreadable_piece_is_left_out(flux_pipeline, directory):
    (directory / "coat.jpg").write_bytes(b"no")
    result = flux_pipeline.outfit(
        SEED_PATH, [directory / "coat.jpg", "jeans"], directory, **OPTIONS
    )
    assert "coat.jpg" in result.errors[0]
    assert len(PdfReader(result.pdf).pages[0].images) == 2


@pytest.mark.parametrize(
    ("pieces", "options", "message"),
    [
        (["jeans", "a swimsuit"], {}, "not trained on"),
        (["jeans"], {"count": 3, "captions": ["a", "b"]}, "2 captions for 3 looks"),
        (["jeans"], {"labels": ["a"]}, "1 labels for 2 different pieces"),
        (["jeans"], {"title": "週末"}, "cannot draw 週末"),
        (["jeans"], {"redo": ["2:jeans"]}, "matches no generated piece"),
        (["jeans"], {"count": 2, "export": [3]}, "no look 3"),
        (["jeans"], {"export": [0]}, "no look 0"),
        (["jeans"] * 8, {}, "1 to 8 pieces"),
    ],
)
def test_invalid_request_writes_nothing(mini_pipeline, directory, pieces, options, message):
    with pytest.raises(StyleFlowError, match=message):
        mini_pipeline.outfit(SEED_PATH, pieces, directory, **options)
    assert not list(directory.iterdir())


def test_best_of_keeps_only_the_selected_candidate(flux_pipeline, directory):
    with mock.patch.object(flux_pipeline.scorer, "select_best", return_value=2) as select_best:
        result = flux_pipeline.outfit(SEED_PATH, PIECES[:2], directory, best_of=3, **OPTIONS)
        again = flux_pipeline.outfit(SEED_PATH, PIECES[:2], directory, best_of=3, **OPTIONS)
    assert [len(call.args[0]) for call in select_best.call_args_list] == [3, 3]
    assert sorted(directory.glob("look-1_*")) == sorted(result.pieces[0]) == sorted(again.pieces[0])
    path = result.pieces[0][1]
    assert (read_metadata(path).noise_seed, read_metadata(path).best_of) == (2, 3)
    assert max_pixel_diff(flux_pipeline.again(path), Image.open(path)) <= 1


def test_finisher_replaces_the_generated_pieces(flux_pipeline, klein_pipeline, directory):
    config = klein_pipeline.config.model_copy(update={"sizes": ((96, 128),)})
    with (
        mock.patch.object(klein_pipeline, "config", config),
        mock.patch.object(klein_pipeline.generator, "config", config),
    ):
        result = flux_pipeline.outfit(
            SEED_PATH, "jeans", directory, finisher=klein_pipeline, **OPTIONS
        )
    assert Image.open(result.pieces[0][0]).size == (96, 128)
    assert "Jeans" in PdfReader(result.pdf).pages[0].extract_text()


def test_another_seed_is_refused(flux_pipeline, directory):
    pdf = flux_pipeline.outfit(SEED_PATH, "jeans", directory, **OPTIONS).pdf
    expected, other_seed = pdf.read_bytes(), save_garment(directory, "shirt.png")
    with pytest.raises(StyleFlowError, match="output of outfit for the seed.*--overwrite"):
        flux_pipeline.outfit(other_seed, "jeans", directory, **OPTIONS)
    assert pdf.read_bytes() == expected


def test_fewer_looks_remove_only_unedited_boards(flux_pipeline, directory):
    flux_pipeline.outfit(SEED_PATH, "jeans", directory, 3, **OPTIONS)
    save_garment(directory, "look-3.png")
    flux_pipeline.outfit(SEED_PATH, "jeans", directory, 1, **OPTIONS)
    assert sorted(path.stem for path in directory.glob("look-?.png")) == ["look-1", "look-3"]


@pytest.mark.parametrize(
    ("pieces", "entry", "expected"),
    [
        (["baggy jeans", "a tote bag"], "1:bag", ["a tote bag"]),
        (["bootcut jeans", "ankle boots"], "boot", ["ankle boots"]),
        (["boot-cut jeans", "ankle boots"], "boot", ["ankle boots"]),
        (["a shirt jacket", "a shirt"], "shirt", ["a shirt"]),
        (["paper bag trousers", "a clutch"], "bag", ["a clutch"]),
        (["red jeans", "a coat"], "1", ["a coat", "red jeans"]),
    ],
)
def test_redo_selects_only_the_named_piece(pieces, entry, expected):
    assert sorted(text for _, text in parse_redo([entry], [pieces])) == expected


@pytest.mark.parametrize(
    ("piece", "message"),
    [("capsule", "is a directory"), ("coat.pgn", "file name"), ("caot.png", "no such file")],
)
def test_directory_or_mistyped_file_is_rejected(directory, monkeypatch, piece, message):
    monkeypatch.chdir(directory)
    (directory / "capsule").mkdir()
    with pytest.raises(StyleFlowError, match=message):
        main(to_argv("outfit", SEED_PATH, piece, "-o", "looks", "--model", "missing.safetensors"))


def test_output_is_not_listed_as_products(flux_pipeline, directory):
    save_garment(directory, "shirt.png")
    flux_pipeline.outfit(SEED_PATH, "jeans", directory / "looks", redo="jeans", **OPTIONS)
    assert list_product_files(directory) == (["shirt.png"], [])

"""Outfits from a look state, and from a catalogue's products."""

import json
import shutil
from unittest import mock

import pytest
from PIL import Image
from pypdf import PdfReader

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.catalog import Catalog
from styleflow.cli.common import ModelArgs
from styleflow.tasks.look_state import LookPiece, LookState
from tests.support.paths import EXAMPLES_DIRECTORY
from tests.support.processes import to_argv
from tests.support.synthetic_data import create_garment_image

pytestmark = pytest.mark.usefixtures("uncut_noise")
SEED_PATH = EXAMPLES_DIRECTORY / "capsule" / "blue-sweater.png"
SKIRT_PATH = EXAMPLES_DIRECTORY / "capsule" / "olive-skirt.png"


def read_pages(result):
    return [page.extract_text() for page in PdfReader(result.pdf).pages]


def test_command_reads_its_edited_state(flux_pipeline, directory, monkeypatch):
    monkeypatch.setattr(ModelArgs, "load_pipeline", lambda _: flux_pipeline)
    arguments = to_argv("outfit", SEED_PATH, "-o", directory, "--steps", 2, "--size", 64, 96)
    main([*arguments[:2], "jeans", *arguments[2:], "-n", "2", "--redo", "2:jeans"])
    state_path = directory / "looks.json"
    state = json.loads(state_path.read_bytes())
    assert [look[1].get("attempt", 0) for look in state["looks"]] == [0, 1]
    state["looks"][0][1] = {"image": str(SKIRT_PATH), "label": "My skirt", "colour": "#B5651D"}
    state_path.write_text(json.dumps(state), encoding="utf-8-sig")
    with mock.patch.object(flux_pipeline.generator, "encode_requests", side_effect=AssertionError):
        main([*arguments, "--state", str(state_path)])
    first, second = (page.extract_text() for page in PdfReader(directory / "looks.pdf").pages)
    assert "My skirt" in first and "#B5651D" in first and "Jeans" in second
    with pytest.raises(StyleFlowError, match=r"looks\.json exists"):
        main(arguments)


def test_fabric_is_applied_once(flux_pipeline, directory):
    create_garment_image("top", "red").save(swatch_path := directory / "swatch.png")
    piece = LookPiece(image=str(SKIRT_PATH), fabric=str(swatch_path))
    state = LookState(looks=[[LookPiece(), piece]])
    [[_, item]] = flux_pipeline.outfit(SEED_PATH, [], directory, state=state).looks
    assert item.piece.source.parent == directory / "recoloured"
    with mock.patch("styleflow.tasks.recolour.recolour_garment", side_effect=AssertionError):
        flux_pipeline.outfit(SEED_PATH, [], directory, state=state)


def test_state_for_a_seed_in_another_slot_is_not_applied(flux_pipeline, directory):
    state = LookState(seed_slot="top", looks=[[LookPiece(), LookPiece(words="jeans")]])
    result = flux_pipeline.outfit(SKIRT_PATH, [SEED_PATH], directory, state=state, complete=False)
    assert result.state.looks == [[LookPiece(), LookPiece(image=str(SEED_PATH))]]
    assert "worn as a top" in result.notes[0]


def test_each_look_takes_another_product(flux_pipeline, directory):
    rows = ["id,name,category,image,price"]
    for index, path in enumerate(sorted(EXAMPLES_DIRECTORY.glob("catalog/*jeans.jpg"))):
        shutil.copy(path, directory)
        rows.append(f"J{index},Style {index},jeans,{path.name},{index}9 €")
    (directory / "products.csv").write_text("\n".join(rows), encoding="utf-8")
    options = {"count": 2, "catalog": Catalog(directory / "products.csv"), "complete": False}
    result = flux_pipeline.outfit(SEED_PATH, ["catalog:bottom"], directory, **options)
    assert {look[1].product for look in result.state.looks} == {"J0", "J1"}
    result = flux_pipeline.outfit(SEED_PATH, ["catalog:J1"], directory, **options)
    assert all("Style 1" in text and "19 €" in text for text in read_pages(result))
    with pytest.raises(StyleFlowError, match="nothing close"):
        flux_pipeline.outfit(SEED_PATH, ["catalog:shoes"], directory, **options)


@pytest.mark.parametrize(
    ("piece", "message"),
    [
        ({}, "starts with the seed"),
        ({"words": "jeans", "attempt": -1}, "attempt"),
        ({"word": "jeans"}, "unknown field"),
        ({"image": "caot.png"}, "caot.png: no such file"),
        ({"product": "17"}, "Set catalog"),
        ({"image": str(SKIRT_PATH), "colour": str(SEED_PATH)}, "is a file"),
        ({"words": "jeans", "colour": "blurple"}, "not a known colour"),
    ],
)
def test_invalid_state_writes_nothing(flux_pipeline, directory, piece, message):
    with pytest.raises(StyleFlowError, match=message):
        state = LookState.parse(json.dumps({"looks": [[{}, piece]]}))
        flux_pipeline.outfit(SEED_PATH, [], directory, state=state)
    assert not list(directory.iterdir())


def test_piece_with_no_garment_is_reported(flux_pipeline, directory):
    failure = StyleFlowError("no garment was found.")
    flux_pipeline.outfit(
        SEED_PATH, [SKIRT_PATH], directory, complete=False
    )  # caches the seed's mask
    with mock.patch("styleflow.cutout.garment._segment_image", side_effect=failure):
        result = flux_pipeline.outfit(SEED_PATH, "an unclear coat", directory, steps=1)
    assert result.errors == [
        'The image for "an unclear coat" shows no clear garment. Generate it again.'
    ]


def test_recoloured_seed_keeps_its_mask(flux_pipeline, directory):
    seed, mask = Image.new("RGB", (300, 300), "white"), Image.new("L", (300, 300))
    seed.paste("navy", (50, 30, 250, 270))
    seed.save(directory / "top.png")
    mask.paste(255, (50, 30, 250, 150))
    state = LookState(looks=[[LookPiece(colour="red")]])
    result = flux_pipeline.outfit(directory / "top.png", [], directory, mask=mask, state=state)
    assert result.looks[0][0].piece.cutout.size == (200, 120)


def test_pipeline_saves_the_state(flux_pipeline, directory):
    result = flux_pipeline.outfit(SEED_PATH, [SKIRT_PATH], directory, complete=False)
    assert LookState.parse((directory / "looks.json").read_bytes()) == result.state

import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image, ImageOps

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.adapter.serialization import read_header
from styleflow.catalog import Catalog
from styleflow.scoring.compatibility import HEAD_PATH, GarmentScorer
from styleflow.scoring.normalization import normalize_garment
from tests.support.paths import EXAMPLES_DIRECTORY, OTHER_SEED_PATH, SEED_PATH
from tests.support.processes import to_argv

BOTTOM_PATHS = sorted(EXAMPLES_DIRECTORY.glob("catalog/*.jpg"))[:3]


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    """Two tops and three bottoms."""
    directory = tmp_path_factory.mktemp("wardrobe")
    for path in (SEED_PATH, OTHER_SEED_PATH, *BOTTOM_PATHS):
        shutil.copy(path, directory)
    catalog = Catalog(directory)
    catalog.refresh()
    return catalog


def test_packaged_head_is_small():
    assert HEAD_PATH.stat().st_size < 2_000_000


def test_score_lists_only_what_can_be_worn_and_agrees_with_best_of(catalog):
    matches = catalog.score(SEED_PATH, 9)
    assert {match.name for match in matches} == {path.name for path in BOTTOM_PATHS}
    assert matches[0].score > matches[1].score > matches[2].score
    candidates = [Image.open(path) for path in BOTTOM_PATHS]
    best_index = GarmentScorer().select_best(candidates, [Image.open(SEED_PATH)])
    assert BOTTOM_PATHS[best_index].name == matches[0].name


def test_command_without_an_image_ranks_each_top_and_bottom_once(catalog, capsys):
    main(to_argv("score", "--catalog", catalog.path, "-n", 99))
    rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    assert len({frozenset(row[1:]) for row in rows}) == len(rows) == 6
    assert all(sum(name.endswith(".png") for name in row) == 1 for row in rows)


def test_catalog_with_nothing_to_wear_is_rejected(catalog, directory):
    shutil.copy(OTHER_SEED_PATH, directory)
    with pytest.raises(StyleFlowError, match="can be worn with this garment"):
        main(to_argv("score", SEED_PATH, "--catalog", directory))


def test_normalization_removes_tint_and_framing():
    image = Image.open(BOTTOM_PATHS[0])
    pixels = np.array(image)
    pixels[np.abs(pixels - np.median(pixels[0], axis=0)).max(axis=2) < 12] = cream = (245, 232, 208)
    moved = ImageOps.expand(Image.fromarray(pixels), (60, 10, 10, 90), cream)
    first, second = (np.asarray(normalize_garment(x), float) for x in (image, moved))
    assert np.abs(first - second).mean() < 4


def test_score_compares_measured_colours():
    black, red = [12, 1, 0, 5], [44, 52, 31, 5]
    features = torch.cat([torch.zeros(2, 768), torch.tensor([black, red])], dim=1)
    [[same, different]] = GarmentScorer().head.score(features[:1], features).tolist()
    assert (same, different) == pytest.approx((1, 0.7), abs=0.01)


def test_score_file_that_lacks_a_tensor_is_rejected(directory):
    tensors, path = safetensors.torch.load(HEAD_PATH.read_bytes()), directory / "score.safetensors"
    del tensors["palette"]
    safetensors.torch.save_file(tensors, path, read_header(HEAD_PATH))
    with pytest.raises(StyleFlowError, match=r"score\.safetensors is not a compatibility score"):
        GarmentScorer(score=path)

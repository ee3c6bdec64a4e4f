import shutil

import pytest
import torch
from PIL import Image

from scripts import train_compatibility
from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.catalog import Catalog
from styleflow.scoring.compatibility import HEAD_PATH, SLOTS, GarmentScorer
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
    main(to_argv("score", "--catalog", catalog.directory, "-n", 99))
    rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    assert len({frozenset(row[1:]) for row in rows}) == len(rows) == 6
    assert all(sum(name.endswith(".png") for name in row) == 1 for row in rows)


def test_catalog_with_nothing_to_wear_is_rejected(catalog, directory):
    shutil.copy(OTHER_SEED_PATH, directory)
    with pytest.raises(StyleFlowError, match="can be worn with this garment"):
        main(to_argv("score", SEED_PATH, "--catalog", directory))


def test_training_learns_a_pairing_that_similarity_does_not_show():
    """A top goes with the shoes whose embedding is its reverse."""
    tops = torch.randn(400, 16, generator=torch.Generator().manual_seed(0))
    tops[:, 8:] = 0
    embeddings = torch.cat([tops, tops.flip(1)])
    slots = torch.tensor([SLOTS.index("top"), SLOTS.index("shoes")]).repeat_interleave(400)
    pairs = torch.arange(800).view(2, 400).T
    pairs = torch.cat([pairs, pairs.flip(1)])
    splits = 2 * (["train"] * 350 + ["test"] * 50)
    ids = list(map(str, range(800)))
    products = train_compatibility.Products(embeddings, ids, [], slots, slots, splits, pairs)
    settings = train_compatibility.Settings(
        None, None, steps=100, batch_size=64, learning_rate=0.03, noise=0.1, hidden_size=8
    )
    head = train_compatibility.train_head(products, settings)
    scores, is_other = head.score(tops[350:], tops[350:].flip(1)), ~torch.eye(50, dtype=torch.bool)
    assert train_compatibility.compute_auc(scores, torch.arange(50), is_other) > 0.95

import random
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from styleflow.data.dataset import load_pairs
from styleflow.data.scan import find_near_duplicates, scan_images
from tests.support.synthetic_data import create_garment_image, create_pair_rows, write_table


@pytest.mark.parametrize("shuffle_seed", range(4))
def test_duplicates_groups_and_reversed_pairs_share_a_split(directory, shuffle_seed):
    rows = create_pair_rows(directory, 40)
    random.Random(shuffle_seed).shuffle(rows)
    table = []
    for index, row in enumerate(rows[:30]):
        related_row = {"seed": rows[30 + index % 10]["seed"], "target": f"img/copy {index}.png"}
        target_path, related_path = directory / row["target"], directory / related_row["target"]
        if index % 4 == 0:
            shutil.copy(target_path, related_path)
        elif index % 4 == 1:
            Image.open(target_path).resize((128, 192)).save(related_path, "JPEG", quality=95)
        elif index % 4 == 2:
            related_row = {"seed": row["target"], "target": row["seed"]}
        else:
            create_garment_image("skirt", "red", 500 + index).save(related_path)
            row["group"] = related_row["group"] = f"style {index}"
        table += [row, related_row]

    dataset = load_pairs([write_table(directory / "pairs.csv", table)])
    splits = [pair.split for pair in dataset.pairs]
    assert splits[::2] == splits[1::2]
    assert dataset.leaks == []
    assert Counter(splits) == {"train": 50, "valid": 4, "test": 6}


@pytest.mark.parametrize("quality", [50, 60])
def test_recompressed_copies_match_and_different_white_garments_do_not(directory, quality):
    for index in range(12):
        garment = create_garment_image("skirt", ("red", "black")[index % 2], index)
        pixels = np.asarray(garment.resize((256, 384), Image.Resampling.BICUBIC), float)
        if index % 2:
            pixels = 240 + (240 - pixels) * 0.07  # a white garment on a light backdrop
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        image.save(directory / f"{index}.png")
        image.save(directory / f"{index}.jpg", quality=quality)
    images, _ = scan_images([str(path) for path in directory.glob("*.??g")])
    expected = {
        frozenset(images[str(directory / f"{index}.{suffix}")].digest for suffix in ("png", "jpg"))
        for index in range(12)
    }
    assert set(map(frozenset, find_near_duplicates(images.values()))) == expected


@pytest.mark.parametrize("names", [("train", "test"), ("shop_Training", "shop_Testing")])
def test_table_named_for_a_split_is_that_split(directory, names):
    rows = create_pair_rows(directory, 30)
    paths = [directory / f"{name}.csv" for name in names]
    dataset = load_pairs([write_table(paths[0], rows[:20]), write_table(paths[1], rows[20:])])
    assert [pair.split for pair in dataset.pairs] == ["train"] * 20 + ["test"] * 10
    assert len({pair.dataset for pair in dataset.pairs}) == 1


def test_saved_split_of_a_table_named_train_is_kept_on_resume(directory):
    rows = create_pair_rows(directory, 20)
    original = load_pairs([write_table(directory / "pairs.csv", rows)])
    original.save(directory / "split.jsonl")
    path = write_table(directory / "train.csv", rows)
    resumed = load_pairs([path], saved_split=directory / "split.jsonl")
    assert [pair.split for pair in resumed.pairs] == [pair.split for pair in original.pairs]
    assert resumed.get_split("test")

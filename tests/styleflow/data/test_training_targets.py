import base64
import json

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image, ImageDraw

from styleflow import StyleFlowError
from styleflow.data.dataset import load_pairs
from styleflow.data.scan import scan_images
from styleflow.data.training_targets import TrainingTargets, load_training_targets
from tests.support.synthetic_data import create_garment_image, create_pair_rows, write_table


def save_images(directory, images, **save_kwargs):
    for name, image in images.items():
        image.save(directory / name, **save_kwargs)
    return scan_images([str(directory / name) for name in images])[0]


def save_header(path, header=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(safetensors.numpy.save({"weight": np.zeros(1)}, header))
    return path


def create_product_image(colour, index):
    return create_garment_image("skirt", colour, index).resize((256, 384), Image.Resampling.BICUBIC)


def create_white_garment(hem_row):
    image = Image.new("RGB", (256, 384), (240, 240, 240))
    ImageDraw.Draw(image).rectangle((60, 40, 196, hem_row), "white")
    return image


def test_record_matches_recompressed_and_resized_copies_but_no_other_garment(directory):
    red, white = create_product_image("red", 0), create_white_garment(300)
    trained = save_images(directory, {"red.png": red, "white.png": white})
    header = TrainingTargets.from_images(trained.values()).to_header()
    targets = load_training_targets(save_header(directory / "adapter.safetensors", header))

    copies = {"a.jpg": red, "b.jpg": red.reduce(2), "c.jpg": white}
    expected = trained | save_images(directory, copies, quality=50)
    others = {
        "other-colour.png": create_product_image("green", 0),
        "other-outline.png": create_product_image("red", 1),
        "other-white.png": create_white_garment(260),
    }
    assert targets.find_matches(expected | save_images(directory, others)) == set(expected)


def test_stored_signature_still_matches_its_image(directory):
    """Adapters store signatures, so a change to the thumbnail or the projection breaks them."""
    images = save_images(directory, {"white.png": create_white_garment(300)})
    signature = base64.b64decode(
        "WzKmPey4lj+3ODs0tyR4rY+3IzkfszM0Vzxtrw+1ULGRuAC5E73kHbM3LLv6vjitR567tR27aD4CORQ9JrMeNA"
        "G8AzVRvGq5AD4aszM8TjnZJaa4n74hveQtcrvztue76rhPsky5abkPvfo1IDwpNEY2LL0zuHU2wrcyO4u6ErY="
    )
    assert TrainingTargets(signatures=frozenset([signature])).find_matches(images) == set(images)


@pytest.mark.parametrize("subdirectory", [".", "checkpoints/step-0000002"])
def test_adapter_without_a_record_uses_its_run_directory(directory, subdirectory):
    rows = create_pair_rows(directory, 3)
    for row, split in zip(rows, ["train", "train", "test"], strict=True):
        row["split"] = split
    dataset = load_pairs([write_table(directory / "pairs.csv", rows)])
    adapter_path = save_header(directory / "run" / subdirectory / "styleflow.safetensors")
    assert load_training_targets(adapter_path) is None

    dataset.save(directory / "run" / "split.jsonl")
    (directory / "run" / "run.json").write_text("{}", encoding="utf-8")
    kept, deleted, held_out = (pair.target for pair in dataset.pairs)
    (directory / rows[1]["target"]).unlink()
    copy = save_images(directory, {"copy.bmp": create_garment_image("trousers", "red", 0)})
    images = {path: dataset.images[path] for path in (kept, deleted, held_out)} | copy
    assert load_training_targets(adapter_path).find_matches(images) == {kept, deleted, *copy}


def test_invalid_record_is_an_error(directory):
    header = {"styleflow_training_targets": json.dumps({"digests": "AAAA", "signatures": ""})}
    with pytest.raises(StyleFlowError, match="invalid styleflow_training_targets header"):
        load_training_targets(save_header(directory / "adapter.safetensors", header))

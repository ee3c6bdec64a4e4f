import shutil

import pytest
from accelerate import Accelerator

from styleflow import StyleFlowError
from styleflow.storage.files import get_cache_directory
from tests.support.processes import to_argv
from tests.support.synthetic_data import create_garment_image, write_table
from tests.trainer.helpers import create_plan
from trainer.__main__ import main
from trainer.data.cache import EncodingCache, open_cache
from trainer.process_state import isolate_process_state


def test_only_an_edited_image_is_encoded_again(
    train_arguments, baseline_run, benchmark_directory, directory, capsys
):
    data = shutil.copytree(benchmark_directory, directory / "moved")
    create_garment_image("skirt", "blue", 998).save(data / "img" / "1001.jpg")
    main(to_argv(data, *train_arguments[1:], "-o", directory / "run", "--steps", 1))
    assert "To encode: 1 images and 0 instructions" in capsys.readouterr().out


def test_changed_setting_encodes_again_only_what_it_affects(
    three_pairs, flux_directory, directory, capsys
):
    other_flux = shutil.copytree(flux_directory, directory / "other flux")
    cases = [
        ({}, 6, 9),
        ({"learning_rate": 0.1, "rank": 4}, 0, 0),
        ({"resolution": 96}, 6, 0),
        ({"backdrop": (0, 0, 0)}, 6, 0),
        ({"mirror_targets": True}, 3, 0),
        ({"seed_augmentation": 1.0}, 3, 0),
        ({"text_length": 128}, 0, 9),
        ({"lowercase": True}, 0, 9),
        ({"fold": False}, 0, 9),
        ({"components": str(other_flux)}, 6, 9),
    ]
    with isolate_process_state():
        accelerator = Accelerator(cpu=True)
        for overrides, image_count, text_count in cases:
            plan = create_plan(three_pairs, flux_directory, **overrides)
            EncodingCache(plan, directory / "cache").encode_missing(accelerator)
            expected = f"To encode: {image_count} images and {text_count} instructions"
            assert expected in capsys.readouterr().out, overrides


def test_unusable_default_cache_is_replaced_but_an_explicit_one_is_an_error(
    three_pairs, flux_directory, directory, monkeypatch
):
    plan = create_plan(three_pairs, flux_directory)
    assert open_cache(plan, directory).directory == get_cache_directory()

    (directory / "file").touch()
    unusable_path = str(directory / "file" / "cache")
    monkeypatch.setenv("STYLEFLOW_CACHE", unusable_path)
    assert open_cache(plan, directory).directory == directory
    plan = create_plan(three_pairs, flux_directory, cache=unusable_path)
    with pytest.raises(StyleFlowError, match="file is a file"):
        open_cache(plan, directory)


@pytest.mark.parametrize(("is_transparent", "image_count"), [(False, 2), (True, 3)])
def test_opaque_image_in_both_roles_is_encoded_once(
    flux_directory, directory, capsys, is_transparent, image_count
):
    create_garment_image("skirt", "blue", 1).save(directory / "skirt.png")
    trousers = create_garment_image("trousers", "red", 2).convert("RGBA")
    if is_transparent:  # a transparent seed is cropped, and a target is not
        trousers.paste((0, 0, 0, 0), (0, 0, trousers.width, trousers.height // 4))
    trousers.save(directory / "trousers.png")
    rows = [
        {"seed": f"{seed}.png", "target": f"{target}.png", "low": target, "split": "train"}
        for seed, target in [("skirt", "trousers"), ("trousers", "skirt")]
    ]
    write_table(directory / "pairs.csv", rows)
    plan = create_plan(directory / "pairs.csv", flux_directory)
    with isolate_process_state():
        cache = EncodingCache(plan, directory / "cache")
        cache.encode_missing(Accelerator(cpu=True))
    assert f"To encode: {image_count} images" in capsys.readouterr().out

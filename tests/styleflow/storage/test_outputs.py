import os
from pathlib import Path

import pytest

from styleflow import StyleFlowError
from styleflow.storage.files import write_json, write_text
from styleflow.storage.outputs import check_outputs
from styleflow.storage.ownership import MANIFEST_FILENAME


@pytest.mark.parametrize("name", ["own.csv", "own.png", os.fsdecode(b"caf\xe9\n.json")])
def test_only_unedited_output_of_the_same_kind_is_replaced_by_default(directory, name):
    path = directory / name
    write_text(path, "score,1", "explore")
    check_outputs([path], "explore", [])
    with pytest.raises(StyleFlowError, match="is the output of explore.*--overwrite"):
        check_outputs([path], "board", [])

    path.write_bytes(b"score,2")
    with pytest.raises(StyleFlowError, match="has been edited.*--overwrite"):
        check_outputs([path], "explore", [])
    check_outputs([path], "explore", [], overwrite=True)
    check_outputs([path], "explore", [], resumed=[path])


def test_output_moves_with_its_directory_but_a_renamed_file_is_the_users(directory):
    write_text(directory / "old" / "out.csv", "1", "explore")
    path = (directory / "old").rename(directory / "new") / "out.csv"
    check_outputs([path], "explore", [])
    with pytest.raises(StyleFlowError, match="keep.csv exists"):
        check_outputs([path.rename(path.with_name("keep.csv"))], "explore", [])


def test_damaged_manifest_line_does_not_hide_the_others(directory):
    (directory / MANIFEST_FILENAME).write_bytes(b'["out.csv", "expl\n\xff\n[[], 1, 2]\n7\n')
    write_text(directory / "out.csv", "1", "explore")
    check_outputs([directory / "out.csv"], "explore", [])


def test_file_that_a_viewer_has_open_is_reported_and_stays_replaceable(directory, monkeypatch):
    def deny_replace(*_):
        raise PermissionError(13, "Access is denied")

    path = directory / "looks.pdf"
    write_text(path, "first", "outfit")
    monkeypatch.setattr(Path, "replace", deny_replace)
    with pytest.raises(StyleFlowError, match="looks.pdf is open in another program.*Close it"):
        write_text(path, "second", "outfit")
    assert path.read_bytes() == b"first"
    check_outputs([path], "outfit", [])


@pytest.mark.parametrize(
    "spelling", ["own.json", "missing/../own.json", "symlink.json", "hardlink.json"]
)
def test_input_is_never_replaced(directory, monkeypatch, spelling):
    monkeypatch.chdir(directory)
    write_json(Path("own.json"), {"score": 1}, "scores")
    os.symlink("own.json", "symlink.json")
    os.link("own.json", "hardlink.json")
    inputs = [None, "mini", directory / "own.json"]
    with pytest.raises(StyleFlowError, match="is an input"):
        check_outputs([Path(spelling)], "scores", inputs, overwrite=True)


def test_input_directory_protects_all_but_own_output(directory):
    path = directory / "scores" / "results.json"
    write_json(path, {"score": 1}, "scores")
    check_outputs([path], "scores", [directory])
    write_json(path, {"name": "a product"})
    with pytest.raises(StyleFlowError, match="in an input directory"):
        check_outputs([path], "scores", [directory], overwrite=True)


def test_unusable_output_path_is_rejected(directory, monkeypatch):
    write_json(directory / "file", {})
    with pytest.raises(StyleFlowError, match="file is a file, not a directory"):
        check_outputs([directory / "file" / "new" / "own.json"], "scores", [])
    with pytest.raises(StyleFlowError, match="not a regular file"):
        check_outputs([directory], "scores", [], overwrite=True)
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not restrict root
    with pytest.raises(StyleFlowError, match="cannot be written to"):
        check_outputs([directory / "own.json"], "scores", [])

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from styleflow import StyleFlowError
from styleflow.storage import recognizers
from styleflow.storage.checksums import write_text_with_checksum
from styleflow.storage.database import Database
from styleflow.storage.files import write_json
from styleflow.storage.outputs import check_outputs, is_recognized
from styleflow.storage.tables import write_rows

IS_OWN_JSON = recognizers.match_json("score")


def write_adapter(path, metadata_key="styleflow"):
    safetensors.numpy.save_file({"weight": np.zeros(1)}, path, {metadata_key: "{}"})


def write_database(path):
    Database(path, "CREATE TABLE ratings (score)", 1).close()


def write_foreign_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE ratings (score)")


# file name -> (recognizer, writer of StyleFlow's output, writer of a similar foreign file)
FILE_KINDS = {
    "own.csv": (
        recognizers.match_csv("file", "score"),
        lambda path: write_rows(path, ["file", "score"], [{"file": "a", "score": 1}]),
        lambda path: write_rows(path, ["file", "score", "notes"], []),
    ),
    "own.json": (
        IS_OWN_JSON,
        lambda path: write_json(path, {"score": 1}),
        lambda path: write_json(path, ["score"]),
    ),
    "own.html": (
        recognizers.match_text("<title>Report"),
        lambda path: write_text_with_checksum(path, "<title>Report</title>"),
        lambda path: path.write_bytes(b"<title>Holiday</title>"),
    ),
    "own.db": (recognizers.match_sqlite("ratings"), write_database, write_foreign_database),
    "own.safetensors": (
        recognizers.match_safetensors("styleflow"),
        write_adapter,
        lambda path: write_adapter(path, "format"),
    ),
}


@pytest.mark.parametrize("name", FILE_KINDS)
def test_only_own_output_is_replaced_by_default(directory, name):
    recognizer, write_own, write_foreign = FILE_KINDS[name]
    path = directory / name
    write_own(path)
    moved_path = path.rename(path.with_stem("moved"))
    check_outputs({moved_path: recognizer, path: recognizer}, [])

    write_foreign(path)
    with pytest.raises(StyleFlowError, match=f"{name} exists.*--overwrite"):
        check_outputs({path: recognizer}, [])
    check_outputs({path: recognizer}, [], overwrite=True)

    for content in (b"", b"\xff\xfe\x00" * 500):
        path.write_bytes(content)
        assert not is_recognized(path, recognizer)


@pytest.mark.parametrize("suffix", [".html", ".md", ".tex", ".yaml"])
def test_edited_text_is_not_recognized(directory, suffix):
    path, recognizer = directory / f"report{suffix}", recognizers.match_text("Report")
    write_text_with_checksum(path, "Report: 1")
    assert recognizer(path)
    content = path.read_bytes()
    for edited_content in (content.replace(b": 1", b": 2"), content + b"My notes"):
        path.write_bytes(edited_content)
        assert not recognizer(path)
    path.write_bytes(b"Report from the first release, which has no checksum")
    assert recognizer(path)


@pytest.mark.parametrize(
    "spelling", ["own.json", "missing/../own.json", "symlink.json", "hardlink.json"]
)
def test_input_is_never_replaced(directory, monkeypatch, spelling):
    monkeypatch.chdir(directory)
    write_json(Path("own.json"), {"score": 1})
    os.symlink("own.json", "symlink.json")
    os.link("own.json", "hardlink.json")
    inputs = [None, "mini", directory / "own.json"]
    with pytest.raises(StyleFlowError, match="is an input"):
        check_outputs({Path(spelling): IS_OWN_JSON}, inputs, overwrite=True)


def test_input_directory_protects_all_but_own_output(directory):
    path = directory / "scores" / "results.json"
    write_json(path, {"score": 1})
    check_outputs({path: IS_OWN_JSON}, [directory])
    write_json(path, {"name": "a product"})
    with pytest.raises(StyleFlowError, match="in an input directory"):
        check_outputs({path: IS_OWN_JSON}, [directory], overwrite=True)


def test_unusable_output_path_is_rejected(directory, monkeypatch):
    write_json(directory / "file", {})
    with pytest.raises(StyleFlowError, match="file is a file, not a directory"):
        check_outputs({directory / "file" / "new" / "own.json": IS_OWN_JSON}, [])
    with pytest.raises(StyleFlowError, match="not a regular file"):
        check_outputs({directory: IS_OWN_JSON}, [], overwrite=True)
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not restrict root
    with pytest.raises(StyleFlowError, match="cannot be written to"):
        check_outputs({directory / "own.json": IS_OWN_JSON}, [])

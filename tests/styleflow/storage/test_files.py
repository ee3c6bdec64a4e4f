import json
import os
import shutil
from types import SimpleNamespace

import pytest

from styleflow import StyleFlowError
from styleflow.storage import files
from styleflow.storage.files import atomic_write, lock_on_main_process, write_text


def test_interrupted_write_preserves_the_previous_file(directory):
    path = directory / "result.txt"
    write_text(path, "previous")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as temp_path:
        temp_path.write_bytes(b"partial")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"previous"
    assert list(directory.iterdir()) == [path]


def test_only_rank_0_takes_the_directory_lock(directory, monkeypatch):
    monkeypatch.delenv("RANK", raising=False)
    with lock_on_main_process(directory) as is_main_process:
        assert is_main_process
        with pytest.raises(StyleFlowError, match="in use"), lock_on_main_process(directory):
            pass
        monkeypatch.setenv("RANK", "1")
        with lock_on_main_process(directory) as is_main_process:
            assert not is_main_process


def test_lock_preserves_an_unrelated_lock_file(directory):
    write_text(directory / ".lock", "another program's")
    with files.lock_directory(directory):
        pass
    assert (directory / ".lock").read_bytes() == b"another program's"


def test_json_round_trips_a_file_name_that_is_not_utf_8(directory):
    names = [os.fsdecode(b"caf\xe9.jpg")]
    files.write_json(directory / "names.json", names)
    assert json.loads((directory / "names.json").read_text(encoding="utf-8")) == names


def test_disk_space_error_reports_small_sizes(directory, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=12))
    with pytest.raises(StyleFlowError, match=r"needs 1\.50 MB of disk space, and 12 B is free"):
        files.check_disk_space(directory, 1_500_000, "Free some.")

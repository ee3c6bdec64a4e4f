import shutil

import pytest

from tests.release.tiny_models import save_tiny_flux, save_tiny_klein, save_tiny_siglip
from tests.release.workspace import copy_fixtures


@pytest.fixture(scope="session")
def tiny_models_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tiny-models")
    save_tiny_flux(directory / "flux")
    save_tiny_klein(directory / "klein-tiny")
    save_tiny_siglip(directory / "siglip")
    return directory


@pytest.fixture
def workspace(directory, tiny_models_directory, monkeypatch):
    """The working directory: a writable copy of the fixtures, with the tiny models."""
    copy_fixtures(directory)
    shutil.copytree(tiny_models_directory, directory, dirs_exist_ok=True)
    monkeypatch.chdir(directory)
    return directory

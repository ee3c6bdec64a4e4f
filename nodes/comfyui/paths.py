"""Resolve a graph's paths. Graphs are untrusted, so only allowlisted directories are readable."""

import contextlib
import os
import re
from pathlib import Path

import folder_paths

from ...styleflow.errors import StyleFlowError
from ...styleflow.examples import find_example, list_example_seeds
from ...styleflow.storage.files import write_bytes

_EXTRA_PATHS_KEY = "styleflow"  # lists additional directories in extra_model_paths.yaml


def resolve_path(name: str, socket: str) -> Path:
    """Find `name` in the input, output or additional directories, or among the examples."""
    relative_path, annotated_root = folder_paths.annotated_filepath(name.strip())  # "x [output]"
    roots = [folder_paths.get_input_directory(), folder_paths.get_output_directory()]
    roots += folder_paths.folder_names_and_paths.get(_EXTRA_PATHS_KEY, ([],))[0]
    for root in [annotated_root] if annotated_root else roots:
        if path := _find_within(Path(root).absolute(), relative_path.replace("\\", "/")):
            return path
    if example := find_example(name):
        return example
    raise StyleFlowError(
        f'{socket}: "{name}" is not in ComfyUI\'s input or output directory. Include its '
        "subdirectory, such as styleflow/ for a saved result. Otherwise move it there, or list "
        f"its directory under `{_EXTRA_PATHS_KEY}` in extra_model_paths.yaml."
    )


def install_examples() -> None:
    """Copy the missing examples to the input directory: the frontend can display no others."""
    for name in list_example_seeds():
        path = Path(folder_paths.get_input_directory(), name)
        if not path.exists() and (example := find_example(name)):
            with contextlib.suppress(StyleFlowError):  # the directory may be read-only
                write_bytes(path, example.read_bytes())


def get_output_directory(name: str, socket: str = "name") -> Path:
    if len(name) > 64 or not re.fullmatch(r"[\w -]+", name.strip()):
        raise StyleFlowError(
            f'{socket} must be 1 to 64 letters, digits, spaces, - or _, got "{name}".'
        )
    return Path(folder_paths.get_output_directory()) / "styleflow" / name.strip()


def _find_within(root: Path, name: str) -> Path | None:
    # Check the path lexically first: on Windows, resolving a UNC path contacts its server.
    path = root / name
    if not name or "\0" in name or ".." in path.parts or not path.is_relative_to(root):
        return None
    # Unlike `Path.exists`, this does not raise for an instruction that is too long for a file name.
    exists = os.path.exists(path)
    return path if exists and path.resolve().is_relative_to(root.resolve()) else None

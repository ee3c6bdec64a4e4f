"""The check that every command applies to its output paths before it starts any slow work."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from ..errors import StyleFlowError

# Returns whether an existing file is StyleFlow's own, unedited output of one kind.
Recognizer = Callable[[Path], bool]
InputPaths = Iterable[str | os.PathLike[str] | None]
_FileId = tuple[int, int] | str


def check_outputs(
    outputs: Mapping[Path, Recognizer], inputs: InputPaths, overwrite: bool = False
) -> None:
    """Raise unless every path of `outputs` can be written without losing data.

    An input is never replaced. A file that its recognizer rejects is replaced only with
    `overwrite`, and never inside an input directory. Nonexistent `inputs` are ignored.
    """
    for parent in {path.parent for path in outputs}:
        check_output_directory(parent)
    # `realpath` also resolves "missing/../file", which exists once the parents are created.
    real_paths = {path: Path(os.path.realpath(path)) for path in outputs}
    existing_paths = [path for path in outputs if os.path.exists(real_paths[path])]
    if not existing_paths:
        return
    input_ids = {_get_file_id(path) for path in inputs if path and os.path.exists(path)}
    foreign_paths = []
    for path in existing_paths:
        real_path = real_paths[path]
        if not real_path.is_file():
            raise StyleFlowError(f"{path} exists and is not a regular file. Choose another output.")
        if _get_file_id(real_path) in input_ids:
            raise StyleFlowError(
                f"{path} is an input, and would be overwritten. Choose another output."
            )
        if is_recognized(real_path, outputs[path]):
            continue
        if input_ids.intersection(map(_get_file_id, real_path.parents)):
            raise StyleFlowError(
                f"{path} is in an input directory, and would be overwritten. Choose another output."
            )
        foreign_paths.append(path)
    if foreign_paths and not overwrite:
        others = f" (and {len(foreign_paths) - 1} more)" if len(foreign_paths) > 1 else ""
        raise StyleFlowError(
            f"{foreign_paths[0]}{others} exists, and StyleFlow did not write it or it has been "
            "edited. Choose another output, or pass --overwrite to replace it."
        )


def check_output_directory(directory: Path) -> None:
    """Raise unless `directory` is a writable directory, or can be created."""
    real_path = Path(os.path.realpath(directory))
    ancestor = next(filter(os.path.exists, (real_path, *real_path.parents)), None)
    if ancestor and not ancestor.is_dir():
        raise StyleFlowError(f"{ancestor} is a file, not a directory. Choose another output.")
    if not ancestor or not os.access(ancestor, os.W_OK):
        raise StyleFlowError(f"{directory} cannot be written to. Choose another output.")


def is_recognized(path: Path, recognizer: Recognizer) -> bool:
    """A file that is missing, unreadable or malformed is not recognized."""
    try:
        return recognizer(path)
    except (OSError, ValueError):
        return False


def _get_file_id(path: str | os.PathLike[str]) -> _FileId:
    """Return a value that is equal for every spelling of one file, and for its links."""
    stat = os.stat(path)
    if stat.st_ino:
        return stat.st_dev, stat.st_ino
    return os.path.normcase(os.path.realpath(path))  # some network drives have no inode numbers

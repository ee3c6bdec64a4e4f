"""The check that every command applies to its output paths before it starts any slow work."""

import functools
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from ..errors import StyleFlowError
from .ownership import OutputManifest

InputPaths = Iterable[str | os.PathLike[str] | None]
_FileId = tuple[int, int] | str


def check_outputs(
    outputs: Iterable[Path],
    kind: str,
    inputs: InputPaths,
    overwrite: bool = False,
    resumed: Collection[Path] = (),
) -> None:
    """Raise unless every path of `outputs` can be written without losing data.

    An input is never replaced. A file that is not unedited output of `kind` is replaced only with
    `overwrite`, and never inside an input directory. Nonexistent `inputs` are ignored. `resumed`
    lists the outputs, such as a database, whose content the caller has validated and will keep.
    """
    # `realpath` also resolves "missing/../file", which exists once the parents are created.
    real_paths = {path: Path(os.path.realpath(path)) for path in outputs}
    for parent in {path.parent for path in real_paths}:
        check_output_directory(parent)
    existing_paths = {path: real for path, real in real_paths.items() if os.path.exists(real)}
    if not existing_paths:
        return
    input_ids = {_get_file_id(path) for path in inputs if path and os.path.exists(path)}
    read_manifest, conflicts = functools.cache(OutputManifest), []
    for path, real_path in existing_paths.items():
        if not real_path.is_file():
            raise StyleFlowError(f"{path} exists and is not a regular file. Choose another output.")
        if _get_file_id(real_path) in input_ids:
            raise StyleFlowError(
                f"{path} is an input, and would be overwritten. Choose another output."
            )
        existing_kind = read_manifest(real_path.parent).find_kind(real_path.name)
        if existing_kind == kind or path in resumed:
            continue
        if input_ids.intersection(map(_get_file_id, real_path.parents)):
            raise StyleFlowError(
                f"{path} is in an input directory, and would be overwritten. Choose another output."
            )
        conflicts.append((path, existing_kind))
    if conflicts and not overwrite:
        (path, existing_kind), count = conflicts[0], len(conflicts)
        cause = "StyleFlow has no record of writing it, or it has been edited"
        raise StyleFlowError(
            f"{path}{f' (and {count - 1} more)' if count > 1 else ''} exists, and "
            f"{f'is the output of {existing_kind}' if existing_kind else cause}. "
            "Choose another output, or pass --overwrite to replace it."
        )


def check_output_directory(directory: Path) -> None:
    """Raise unless `directory` is a writable directory, or can be created."""
    real_path = Path(os.path.realpath(directory))
    ancestor = next(filter(os.path.exists, (real_path, *real_path.parents)), None)
    if ancestor and not ancestor.is_dir():
        raise StyleFlowError(f"{ancestor} is a file, not a directory. Choose another output.")
    if not ancestor or not os.access(ancestor, os.W_OK):
        raise StyleFlowError(f"{directory} cannot be written to. Choose another output.")


def _get_file_id(path: str | os.PathLike[str]) -> _FileId:
    """Return a value that is equal for every spelling of one file, and for its links."""
    stat = os.stat(path)
    if stat.st_ino:
        return stat.st_dev, stat.st_ino
    return os.path.normcase(os.path.realpath(path))  # some network drives have no inode numbers

"""Find the images of a run's saved pairs after a directory above both was renamed or moved."""

import os
from pathlib import Path

from ..storage.hashing import hash_file

_Move = tuple[Path, Path]  # a directory's old path and its new path


class MovedFileFinder:
    def __init__(self, table_directory: Path) -> None:
        self._ancestors = (table_directory, *table_directory.parents)
        self._moves: dict[str, _Move | None] = {}  # by the old directory of a target

    def find_pair(self, seed: str, target: str, target_digest: str) -> tuple[str, str]:
        """Return the current paths of `seed` and `target`, or else the given ones."""
        if os.path.exists(target):
            return seed, target
        if (directory := os.path.dirname(target)) not in self._moves:
            self._moves[directory] = self._find_move(Path(target), target_digest)
        move = self._moves[directory]
        return (_apply_move(seed, move), _apply_move(target, move)) if move else (seed, target)

    def _find_move(self, path: Path, digest: str) -> _Move | None:
        for old_root in reversed(path.parents):
            for new_root in self._ancestors:
                candidate = new_root / path.relative_to(old_root)
                if os.path.isfile(candidate) and hash_file(candidate) == digest:
                    return old_root, new_root
        return None


def _apply_move(path: str, move: _Move) -> str:
    old_root, new_root = move
    is_moved = Path(path).is_relative_to(old_root)
    return str(new_root / Path(path).relative_to(old_root)) if is_moved else path

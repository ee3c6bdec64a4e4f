"""Each output directory's manifest, which shows that a file is StyleFlow's unedited output.

A line is the JSON array [file name, kind, digest]. The kind names what wrote the file, such as a
command. Lines are only appended, so that concurrent processes need no lock.
"""

import contextlib
import json
from collections import defaultdict
from pathlib import Path

from .hashing import hash_file

MANIFEST_FILENAME = ".styleflow-outputs"


def record_output(path: Path, kind: str, digest: str) -> None:
    line = json.dumps([path.name, kind, digest]) + "\n"
    # Without its line, an output is treated as the user's file, so a failure loses nothing.
    with contextlib.suppress(OSError), path.with_name(MANIFEST_FILENAME).open("ab") as file:
        file.write(line.encode("ascii"))


class OutputManifest:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._kinds: dict[str, dict[str, str]] = defaultdict(dict)  # by file name and digest
        with contextlib.suppress(OSError), (directory / MANIFEST_FILENAME).open("rb") as file:
            for line in file:
                with contextlib.suppress(ValueError, TypeError):  # an interrupted write
                    name, kind, digest = json.loads(line)
                    self._kinds[name][digest] = kind

    def find_kind(self, name: str) -> str | None:
        """Return None for a file that is missing, was edited, or was not written by StyleFlow."""
        with contextlib.suppress(OSError):
            if name in self._kinds:
                return self._kinds[name].get(hash_file(self._directory / name))
        return None

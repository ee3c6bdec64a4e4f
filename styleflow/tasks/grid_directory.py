"""The files of an `explore` output directory: cells, prepared seeds, sheets and the manifest."""

import contextlib
import csv
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from PIL import Image

from ..errors import StyleFlowError
from ..images.io import load_image
from ..images.metadata import ImageMetadata, read_metadata
from ..images.output import is_own_image, save_image
from ..storage.checksums import has_checksum
from ..storage.hashing import hash_pixels, hash_values
from ..storage.outputs import InputPaths, check_outputs, is_recognized
from ..storage.recognizers import match_csv
from ..storage.tables import write_rows
from ..text.instructions import is_rewritten

MANIFEST_FILENAME = "manifest.csv"
_MANIFEST_COLUMNS = ("file", "seed", "instruction", "noise_seed", "problem")
_CELL_FILENAME = re.compile(r"[a-z0-9-]+_[a-z0-9-]+_\d+_[0-9a-f]{12}\.png")
_SHEET_FILENAME = re.compile(r"sheet(-\d+)?\.png")
_SEED_FILENAME = re.compile(r"[0-9a-f]{32}\.png")
_is_own_manifest = match_csv(*_MANIFEST_COLUMNS)

ManifestRow = Mapping[str, object]


class GridDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._manifest_path = path / MANIFEST_FILENAME

    def get_seed_path(self, seed_digest: str) -> Path:
        return self.path / "seeds" / f"{seed_digest}.png"

    def save_seed(self, seed: Image.Image) -> Path:
        path = self.get_seed_path(hash_pixels(seed))
        if not path.exists():
            save_image(seed, path)
        return path

    def get_cell_path(self, metadata: ImageMetadata, group: str = "") -> Path:
        """The file name starts with `group`, or else with the seed's name."""
        prefix = f"{_slugify(group or Path(metadata.seed).stem)}_{_slugify(metadata.instruction)}"
        key_values = [metadata.model_dump_json(exclude_defaults=True)]
        if is_rewritten(metadata.instruction):
            key_values.append("rewritten")  # the first release's cell encoded the whole sentence
        return self.path / f"{prefix}_{metadata.noise_seed}_{hash_values(*key_values)[:12]}.png"

    def get_sheet_path(self, index: int) -> Path:
        return self.path / (f"sheet-{index + 1}.png" if index else "sheet.png")

    def has_manifest(self) -> bool:
        return is_recognized(self._manifest_path, _is_own_manifest)

    def check_outputs(self, sheet_count: int, inputs: InputPaths, overwrite: bool) -> None:
        """Cells and prepared seeds need no check, because an existing one is never rewritten."""
        sheets = {self.get_sheet_path(index): self._is_own_sheet for index in range(sheet_count)}
        check_outputs({self._manifest_path: _is_own_manifest, **sheets}, inputs, overwrite)

    def is_output(self, path: Path) -> bool:
        """Return whether `path` is a file that `explore` wrote to this directory."""
        if _SEED_FILENAME.fullmatch(path.name) and path == self.get_seed_path(path.stem):
            return is_recognized(path, _is_prepared_seed)
        if path.parent != self.path:
            return False
        if _SHEET_FILENAME.fullmatch(path.name):
            return is_recognized(path, self._is_own_sheet)
        if path.name == MANIFEST_FILENAME:
            return self.has_manifest()
        return _CELL_FILENAME.fullmatch(path.name) is not None

    def update_manifest(self, cells: Iterable[ManifestRow], errors: Iterable[ManifestRow]) -> None:
        """List every cell in the directory, from any run, followed by this run's `errors`."""
        rows = self._read_cell_rows()
        for row in cells:
            rows.setdefault(str(row["file"]), row)
        for path in sorted(self.path.glob("*.png")):
            # A killed process, or a replaced manifest, leaves cells that have no row.
            if path.name not in rows and _CELL_FILENAME.fullmatch(path.name):
                with contextlib.suppress(StyleFlowError):
                    rows[path.name] = dict(read_metadata(path), file=path.name)
        write_rows(self._manifest_path, _MANIFEST_COLUMNS, [*rows.values(), *errors])

    def _read_cell_rows(self) -> dict[str, ManifestRow]:
        """Return the manifest's rows by file name, without the cells that have been deleted."""
        if not self.has_manifest():
            return {}
        with self._manifest_path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = list(csv.DictReader(file, restval=""))
        return {row["file"]: row for row in rows if (self.path / row["file"]).is_file()}

    def _is_own_sheet(self, path: Path) -> bool:
        if has_checksum(path.read_bytes()):
            return is_own_image(path)
        # The first release embedded no checksum in sheets or in cells.
        first_cell = next(iter(self._read_cell_rows()), None)
        return first_cell is not None and not has_checksum((self.path / first_cell).read_bytes())


def _is_prepared_seed(path: Path) -> bool:
    return hash_pixels(load_image(path)) == path.stem


def _slugify(text: str) -> str:
    ascii_text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", ascii_text.lower()))[:32] or "x"

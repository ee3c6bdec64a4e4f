"""The files of an `explore` output directory: cells, prepared seeds, sheets and the manifest."""

import contextlib
import csv
import functools
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from PIL import Image

from ..errors import StyleFlowError
from ..images.io import CELL_KIND
from ..images.output import save_image
from ..metadata.png import ImageMetadata, read_metadata
from ..storage.hashing import hash_file, hash_pixels, hash_values
from ..storage.outputs import InputPaths, check_outputs
from ..storage.ownership import OutputManifest, record_output
from ..storage.tables import write_rows

GRID_KIND = "explore"
MANIFEST_FILENAME = "manifest.csv"
_MANIFEST_COLUMNS = ("file", "seed", "instruction", "noise_seed", "problem")
_CELL_FILENAME = re.compile(r"[a-z0-9-]+_[a-z0-9-]+_\d+_[0-9a-f]{12}\.png")

ManifestRow = Mapping[str, object]


class GridDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._manifest_path = path / MANIFEST_FILENAME
        self._read_outputs = functools.cache(OutputManifest)  # those of earlier runs

    def get_seed_path(self, seed_digest: str) -> Path:
        return self.path / "seeds" / f"{seed_digest}.png"

    def save_seed(self, seed: Image.Image) -> Path:
        path = self.get_seed_path(hash_pixels(seed))
        if not path.exists():
            save_image(seed, path)
        self.record_image(path, GRID_KIND)
        return path

    def get_cell_path(self, metadata: ImageMetadata, group: str = "") -> Path:
        """The file name starts with `group`, or else with the seed's name."""
        prefix = f"{_slugify(group or Path(metadata.seed).stem)}_{_slugify(metadata.instruction)}"
        key = hash_values(metadata.model_dump_json(exclude_defaults=True))
        return self.path / f"{prefix}_{metadata.noise_seed}_{key[:12]}.png"

    def get_sheet_path(self, index: int) -> Path:
        return self.path / (f"sheet-{index + 1}.png" if index else "sheet.png")

    def check_outputs(self, sheet_count: int, inputs: InputPaths, overwrite: bool) -> None:
        """Cells and prepared seeds need no check, because an existing one is never rewritten."""
        sheets = map(self.get_sheet_path, range(sheet_count))
        check_outputs([self._manifest_path, *sheets], GRID_KIND, inputs, overwrite)

    def record_image(self, path: Path, kind: str = CELL_KIND) -> None:
        """Mark a new or reused image as generated, so that it is not listed as a product."""
        if self._find_kind(path) != kind:
            record_output(path, kind, hash_file(path))

    def list_files(self, pattern: str) -> list[Path]:
        return [path for path in self.path.iterdir() if re.fullmatch(pattern, path.name)]

    def remove_stale_outputs(self, pattern: str, kind: str, current: Collection[Path]) -> None:
        """Delete the unedited outputs of `kind` that match `pattern`, except `current`."""
        for path in self.list_files(pattern):
            if path not in current and (self._find_kind(path) or "").startswith(kind):
                path.unlink()

    def _find_kind(self, path: Path) -> str | None:
        return self._read_outputs(path.parent).find_kind(path.name)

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
        write_rows(self._manifest_path, _MANIFEST_COLUMNS, [*rows.values(), *errors], GRID_KIND)

    def _read_cell_rows(self) -> dict[str, ManifestRow]:
        """Return the manifest's rows by file name, without the cells that have been deleted."""
        if self._find_kind(self._manifest_path) != GRID_KIND:
            return {}
        with self._manifest_path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = list(csv.DictReader(file, restval=""))
        return {row["file"]: row for row in rows if (self.path / row["file"]).is_file()}


def _slugify(text: str) -> str:
    ascii_text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", ascii_text.lower()))[:32] or "x"

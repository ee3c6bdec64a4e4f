"""The files of an `outfit` output directory, besides its cells: the boards and the PDF."""

from pathlib import Path

from ..storage.files import write_bytes
from ..storage.hashing import hash_file
from ..storage.ownership import MANIFEST_FILENAME
from .grid_directory import GridDirectory

OUTFIT_KIND = "outfit"
_BOARD_PATTERN = r"look-\d+\.png"


class OutfitDirectory(GridDirectory):
    def __init__(self, path: Path, seed_digest: str) -> None:
        super().__init__(path)
        self.kind = f"{OUTFIT_KIND} for the seed {seed_digest[:8]}"  # refuses another seed
        self.pdf_path, self.state_path = path / "looks.pdf", path / "looks.json"

    def list_board_paths(self, look_count: int) -> list[Path]:
        return [self.path / f"look-{index + 1}.png" for index in range(look_count)]

    def archive_unrecorded_boards(self) -> None:
        """Keep the boards of a directory that has no manifest, since they may have been edited."""
        for path in self.list_unrecorded_boards():
            archive_path = self.path / "earlier" / f"{hash_file(path)[:8]}-{path.name}"
            write_bytes(archive_path, path.read_bytes(), OUTFIT_KIND)
            path.unlink()

    def remove_stale_boards(self, look_count: int) -> None:
        self.remove_stale_outputs(_BOARD_PATTERN, OUTFIT_KIND, self.list_board_paths(look_count))

    def list_unrecorded_boards(self) -> list[Path]:
        if (self.path / MANIFEST_FILENAME).exists() or not (self.path / "seeds").is_dir():
            return []
        return self.list_files(rf"{_BOARD_PATTERN}|looks\.pdf")

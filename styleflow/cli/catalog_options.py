"""The flags of the commands that read a catalogue, and opening it with a progress bar."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..examples import resolve_example_path
from ..images.io import list_image_files
from .common import print_omissions, show_progress

if TYPE_CHECKING:
    from ..catalog import Catalog


def open_catalog(path: Path, device: str | None, is_paired: bool = False) -> "Catalog":
    """Return the refreshed catalogue. `is_paired` applies the size limit of `rank_pairs`."""
    path = resolve_example_path(path)
    list_image_files(path)  # rejects an invalid directory before the slow imports
    from ..catalog import Catalog
    from ..runtime.devices import select_device

    catalog = Catalog(path, select_device(device))
    with show_progress("Indexing") as on_progress:
        catalog.refresh(on_progress, is_paired=is_paired)
    print_omissions(catalog.errors)
    return catalog

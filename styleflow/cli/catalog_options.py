"""The flags of the commands that read a catalogue, and opening it with a progress bar."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import arg

from ..examples import resolve_example_path
from ..images.io import list_image_files
from .common import print_omissions, show_progress

if TYPE_CHECKING:
    from ..catalog import Catalog

_CATALOG_HELP = "A directory of product images, or a table with id, name, category and image."
RequiredCatalogPath = Annotated[Path, arg(help=_CATALOG_HELP)]
CatalogPath = Annotated[Path | None, arg(help=_CATALOG_HELP)]
ScorePath = Annotated[
    Path | None, arg(help="A compatibility score from `trainer score`. None is the packaged one.")
]
Columns = Annotated[tuple[str, ...], arg(help="Maps the table's headers, as FIELD=HEADER.")]


def open_catalog(
    path: Path,
    device: str | None,
    score: Path | None = None,
    columns: Sequence[str] = (),
    is_paired: bool = False,
) -> "Catalog":
    """Return the refreshed catalogue. `is_paired` applies the size limit of `rank_pairs`."""
    path = resolve_example_path(path)
    if not path.is_file():
        list_image_files(path)  # rejects an invalid directory before the slow imports
    from ..catalog import Catalog
    from ..runtime.devices import select_device

    catalog = Catalog(path, select_device(device), score=score, columns=columns)
    with show_progress("Indexing") as on_progress:
        catalog.refresh(on_progress, is_paired=is_paired)
    print_omissions(catalog.errors)
    return catalog

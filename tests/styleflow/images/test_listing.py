import shutil

import pytest

from styleflow.errors import StyleFlowError
from styleflow.images.io import CELL_KIND, list_image_files, list_product_files
from styleflow.storage.files import write_bytes


def test_thumbnails_and_sidecars_are_not_listed(tmp_path):
    products = ["#1 best/b.jpg", "@home/c.jpg", "a.jpg"]
    system_files = (
        "@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg #recycle/a.jpg $RECYCLE.BIN/S-1/$R1.jpg ._a.jpg "
        "__MACOSX/a.jpg @Recycle/a.jpg Thumbs.db desktop.ini a.xmp a.AAE ~$stock.xlsx"
    ).split()
    for name in [*products, *system_files, "notes.txt"]:
        write_bytes(tmp_path / name, b"")
    assert list_image_files(tmp_path) == (products, ["notes.txt"])


def test_outputs_are_not_products_but_picks_are(tmp_path):
    grid = tmp_path / "grid"
    kinds = {"cell.png": CELL_KIND, "seeds/s.png": CELL_KIND, "sheet.png": "explore"}
    for name, kind in (kinds | {"manifest.csv": "explore", "a.png": "outfit for 1"}).items():
        write_bytes(grid / name, name.encode(), kind)
    with pytest.raises(StyleFlowError, match="only outputs"):
        list_product_files(tmp_path)
    write_bytes(tmp_path / "new/generated.png", b"", "generate")
    shutil.copy(grid / "cell.png", tmp_path / "new")
    assert list_product_files(tmp_path) == (["new/cell.png", "new/generated.png"], [])
    assert list_product_files(grid) == (["cell.png"], [])
    shutil.copy(grid / "cell.png", grid / "pick.png")
    assert list_product_files(grid, output_directory=grid) == (["pick.png"], [])

"""The outfit directory and the board that c1a79f8 wrote, which have no manifest."""

import shutil
from pathlib import Path

import pytest

from styleflow.errors import StyleFlowError
from styleflow.generator import ImageGenerator
from styleflow.metadata.png import read_metadata
from tests.release.workspace import run_command


def test_outfit_reuses_its_pieces_and_its_redone_attempt(workspace, monkeypatch, capsys):
    monkeypatch.delattr(ImageGenerator, "encode_requests")  # so that any generation fails
    pieces = {path: path.read_bytes() for path in Path("outfit").glob("*_*.png")}
    shutil.copy("boards/board.png", "outfit/look-1.png")
    run_command(
        *("styleflow", "outfit", "inputs/top.png", "blue jeans", "black boots", "-o", "outfit"),
        *("--model", "flux", "--adapter", "adapters/tiny-flux.safetensors", "--steps", 2),
    )
    assert {path: path.read_bytes() for path in Path("outfit").glob("*_*.png")} == pieces
    output = capsys.readouterr().out
    used_pieces = [read_metadata(path) for path in pieces if path.name in output]
    noise_seeds = {metadata.instruction: metadata.noise_seed for metadata in used_pieces}
    assert noise_seeds == {"blue jeans": 0, "black boots": 2000}


def test_board_is_replaced_only_with_overwrite(workspace):
    path = Path("boards/board.png")
    released = path.read_bytes()
    arguments = ("styleflow", "board", "--look", "inputs/top.png", "data/img/0.png", "-o", path)
    with pytest.raises(StyleFlowError, match="--overwrite"):
        run_command(*arguments)
    assert path.read_bytes() == released
    run_command(*arguments, "--overwrite")
    assert path.read_bytes() != released
    run_command(*arguments)

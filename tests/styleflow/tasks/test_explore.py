import os
from unittest import mock

import pytest
from PIL import Image

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.cli.common import ModelArgs
from styleflow.config.options import SamplingOptions
from styleflow.metadata.png import read_metadata
from styleflow.tasks.explore import ExploreRequest, run_exploration
from tests.support.processes import to_argv
from tests.support.synthetic_data import create_garment_image, max_pixel_diff, read_table

INSTRUCTIONS = ["jeans", "=../../skirt/<b>"]


@pytest.fixture
def seed_directory(directory):
    path = directory / "seeds"
    path.mkdir()
    create_garment_image("top", "red").save(path / "rouge é.png")
    create_garment_image("top", "blue").save(path / "blue.JPG")
    (path / "corrupt.png").write_bytes(b"no")
    (path / "notes.txt").write_bytes(b"no")
    return path


def test_invalid_files_are_skipped_and_cells_are_reproducible(
    flux_pipeline, seed_directory, directory
):
    result = flux_pipeline.explore(seed_directory, INSTRUCTIONS, directory / "grid", variants=2)
    assert [cell.parent for cell in result.cells] == [directory / "grid"] * 8
    assert "corrupt.png" in result.errors[0]
    assert "notes.txt" in result.errors[1]
    manifest = read_table(directory / "grid" / "manifest.csv")
    assert len(manifest) == 9
    assert manifest[2]["instruction"] == "'" + INSTRUCTIONS[1]
    assert max_pixel_diff(flux_pipeline.again(result.cells[-1]), Image.open(result.cells[-1])) <= 1


def test_rerun_generates_only_missing_cells(flux_pipeline, seed_directory, directory):
    arguments = seed_directory, INSTRUCTIONS, directory / "grid"
    cells = flux_pipeline.explore(*arguments).cells
    cells[3].unlink()
    encode_requests = flux_pipeline.generator.encode_requests
    with mock.patch.object(
        flux_pipeline.generator, "encode_requests", wraps=encode_requests
    ) as spy:
        assert flux_pipeline.explore(*arguments).cells == cells
    assert spy.call_count == 1
    assert set(flux_pipeline.explore(*arguments, steps=1).cells).isdisjoint(cells)


def test_again_command_reproduces_a_cell_of_the_explore_command(
    flux_directory, adapter_path, seed_directory, directory
):
    model_flags = ["--model", flux_directory, "--adapter", adapter_path]
    text_path, output_directory = directory / "instructions.txt", directory / "grid"
    text_path.write_text("\ufeffjeans\r\n\r\na skirt\r\n", encoding="utf-8")
    main(to_argv("explore", seed_directory, "-i", text_path, "-o", output_directory, *model_flags))
    [cell] = output_directory.glob("blue_a-skirt_*.png")
    main(to_argv("again", cell, "-o", directory / "again.png", *model_flags))
    # The cell was generated in a batch, whose kernels round differently on some processors.
    assert max_pixel_diff(Image.open(directory / "again.png"), Image.open(cell)) <= 1


def test_grid_above_the_cell_limit_is_rejected(flux_pipeline, seed_directory, directory):
    with pytest.raises(StyleFlowError, match="1 to 100,000"):
        flux_pipeline.explore(seed_directory, "jeans", directory / "grid", variants=10**5)


@pytest.mark.parametrize("name", ["manifest.csv", "sheet.png"])
def test_foreign_file_requires_overwrite(flux_pipeline, seed_directory, directory, name):
    arguments = seed_directory / "blue.JPG", "jeans", directory / "grid"
    flux_pipeline.explore(*arguments)
    (directory / "grid" / name).write_bytes(b"sku,price\n")
    with pytest.raises(StyleFlowError, match=f"{name} exists.*--overwrite"):
        flux_pipeline.explore(*arguments)
    assert (directory / "grid" / name).read_bytes() == b"sku,price\n"

    flux_pipeline.explore(seed_directory / "blue.JPG", "a skirt", arguments[2], overwrite=True)
    manifest = read_table(directory / "grid" / "manifest.csv")
    assert {row["instruction"] for row in manifest} == {"jeans", "a skirt"}


def test_command_checks_outputs_before_loading_the_model(seed_directory):
    create_garment_image("top", "green").save(seed_directory / "sheet.png")
    flags = ["-i", "jeans", "-o", seed_directory, "--overwrite", "--model", "missing.safetensors"]
    with pytest.raises(StyleFlowError, match=r"sheet\.png is an input"):
        main(to_argv("explore", seed_directory, *flags))


def test_manifest_keeps_the_existing_cells_of_earlier_runs(
    flux_pipeline, seed_directory, directory
):
    seed, manifest_path = seed_directory / "blue.JPG", directory / "grid" / "manifest.csv"
    deleted_cell, _ = flux_pipeline.explore(seed, INSTRUCTIONS, directory / "grid").cells
    expected_row = read_table(manifest_path)[1]
    deleted_cell.unlink()
    flux_pipeline.explore(seed, "shorts", directory / "grid")
    earlier_row, new_row = read_table(manifest_path)
    assert earlier_row == expected_row
    assert new_row["instruction"] == "shorts"


@pytest.mark.parametrize("output", [".", "seeds", "seeds/grid"])
def test_output_may_contain_the_seeds_or_be_among_them(
    flux_pipeline, seed_directory, directory, output
):
    first, second = (
        flux_pipeline.explore(seed_directory, "jeans", directory / output) for _ in range(2)
    )
    assert len(first.cells) == 2
    assert (second.cells, second.errors) == (first.cells, first.errors)


def test_other_grid_in_the_seed_directory_is_skipped(flux_pipeline, seed_directory):
    flux_pipeline.explore(seed_directory, "jeans", seed_directory / "first")
    assert len(flux_pipeline.explore(seed_directory, "jeans", seed_directory / "next").cells) == 2


def test_cell_has_the_file_name_without_its_directory(flux_pipeline, directory):
    client_directory = directory / "tops" / "Client name"
    client_directory.mkdir(parents=True)
    create_garment_image("top", "red").save(client_directory / os.fsdecode(b"caf\xe9.jpg"))
    [cell] = flux_pipeline.explore(directory / "tops", "jeans", directory / "grid").cells
    assert read_metadata(cell).seed == "caf\ufffd.jpg"
    assert read_table(directory / "grid" / "manifest.csv")[0]["seed"].startswith("Client name/caf")


def test_png_text_is_embedded_in_cells_and_sheets(flux_pipeline, seed_directory, directory):
    generator = flux_pipeline.create_cell_generator(SamplingOptions())
    generator.png_text = {"workflow": '{"nodes": []}'}
    seeds = [seed_directory / "blue.JPG"]
    result = run_exploration(ExploreRequest(seeds, ["jeans"], directory), generator)
    for path in (*result.cells, *result.sheets):
        assert Image.open(path).info["workflow"] == '{"nodes": []}'
    assert read_metadata(result.cells[0]).instruction == "jeans"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.csv", b'sku;instruction\r\n1;jeans, blue\r\n2;"a red\nskirt"\r\n'),
        ("list.CSV", b'"jeans, blue"\r\na red skirt\r\n'),
        ("list.txt", "jeans, blue\r\na red skirt".encode("utf-16")),
        ("list.md", b"jeans, blue\n\na red skirt\n"),
    ],
)
def test_command_reads_instructions_from_a_file(
    flux_pipeline, seed_directory, directory, monkeypatch, name, content
):
    monkeypatch.setattr(ModelArgs, "load_pipeline", lambda _: flux_pipeline)
    arguments = to_argv("explore", seed_directory / "blue.JPG", "-i", directory / name)
    (directory / name).write_bytes(content)
    main([*arguments, "-o", str(directory)])
    manifest = read_table(directory / "manifest.csv")
    assert [row["instruction"] for row in manifest] == ["jeans, blue", "a red skirt"]


def test_missing_instruction_file_is_not_used_as_an_instruction(seed_directory, directory):
    with pytest.raises(StyleFlowError, match=r"missing\.csv cannot be read"):
        main(to_argv("explore", seed_directory, "-i", directory / "missing.csv", "-o", directory))


def test_mistyped_seed_is_an_error(flux_pipeline, seed_directory, directory):
    seeds = [seed_directory / "blue.JPG", seed_directory / "bleu.JPG"]
    with pytest.raises(StyleFlowError, match=r"bleu\.JPG: no such file"):
        flux_pipeline.explore(seeds, "jeans", directory / "grid")


def test_smaller_grid_removes_stale_sheets(flux_pipeline, seed_directory, directory, monkeypatch):
    monkeypatch.setattr("styleflow.tasks.contact_sheet._MAX_SHEET_CELLS", 1)
    assert len(flux_pipeline.explore(seed_directory, "jeans", directory / "grid").sheets) == 2
    expected = flux_pipeline.explore(
        seed_directory / "blue.JPG", "jeans", directory / "grid"
    ).sheets
    assert list(directory.glob("grid/sheet*")) == expected

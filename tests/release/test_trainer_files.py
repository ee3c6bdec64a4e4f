"""Released training runs resume, and released `enrich` answers are reused."""

import http.server
import json
import threading
from pathlib import Path

import pytest
import safetensors
import safetensors.torch
import torch
import yaml

from styleflow.adapter.serialization import load_adapter
from styleflow.errors import StyleFlowError
from tests.release.workspace import FIXTURES_DIRECTORY, read_json, read_jsonl, run_command
from tests.support.synthetic_data import read_table
from tests.trainer.helpers import assert_identical

ADAPTER_FILENAME = "styleflow.safetensors"


def load_flat_weights(path):
    tensors = safetensors.torch.load(path.read_bytes())
    return torch.cat([tensors[key].float().flatten() for key in sorted(tensors)])


def read_adapter_layout(path):
    with safetensors.safe_open(path, "pt") as file:
        shapes = {key: file.get_slice(key).get_shape() for key in file.keys()}
        return shapes, json.loads(file.metadata()["styleflow"])


@pytest.mark.parametrize("family", ["mini", "flux"])
def test_resumed_run_reaches_released_weights(workspace, family):
    run_directory = Path("runs", family)
    expected_directory = Path("runs", f"{family}-resumed")
    checkpoint = load_flat_weights(run_directory / "checkpoints/step-0000002" / ADAPTER_FILENAME)

    run_command("trainer", "data/pairs.csv", "-o", run_directory, "--resume")

    actual_shapes, actual_config = read_adapter_layout(run_directory / ADAPTER_FILENAME)
    expected_shapes, expected_config = read_adapter_layout(expected_directory / ADAPTER_FILENAME)
    assert actual_shapes == expected_shapes
    assert actual_config.items() >= expected_config.items()

    # Relative to the update since the checkpoint: rounding differs between processors, but
    # other samples, noise or optimizer state would give an error as large as the update.
    actual = load_flat_weights(run_directory / ADAPTER_FILENAME)
    expected = load_flat_weights(expected_directory / ADAPTER_FILENAME)
    assert (actual - expected).norm() < 0.01 * (expected - checkpoint).norm()

    actual_log = read_jsonl(run_directory / "log.jsonl")
    expected_log = read_jsonl(expected_directory / "log.jsonl")
    for actual_entry, expected_entry in zip(actual_log, expected_log, strict=True):
        del expected_entry["seconds"]
        actual_values = {key: actual_entry[key] for key in expected_entry}
        assert actual_values == pytest.approx(expected_entry, rel=1e-3)

    saved_recipe = yaml.safe_load((run_directory / "recipe.yaml").read_bytes())
    released_fields = set(read_json(FIXTURES_DIRECTORY / "interface/recipes.json")["fields"])
    removed_fields = {"tonal_pairs", "seeds_as_targets", "seed_instruction"}
    assert released_fields - saved_recipe.keys() == removed_fields


def test_run_with_removed_setting_continues_from_its_checkpoint(workspace):
    recipe_path = Path("runs/mini/recipe.yaml")
    recipe_path.write_bytes(recipe_path.read_bytes().replace(b"tonal_pairs: 0", b"tonal_pairs: 1"))
    with pytest.raises(StyleFlowError, match="tonal_pairs"):
        run_command("trainer", "data/pairs.csv", "-o", "runs/mini", "--resume")

    checkpoint_path = Path("runs/mini/checkpoints/step-0000002", ADAPTER_FILENAME)
    flags = "--adapter", checkpoint_path, "--steps", 1, "--preview-every", 0
    run_command("trainer", "data/pairs.csv", "-o", "continued", *flags)
    continued = load_adapter(Path("continued", ADAPTER_FILENAME))
    assert_identical(continued.base_weights, load_adapter(checkpoint_path).base_weights)


class RejectingHandler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.request_count += 1
        self.send_error(400)


@pytest.fixture
def rejecting_server():
    with http.server.HTTPServer(("127.0.0.1", 0), RejectingHandler) as server:
        server.request_count = 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def read_enriched_table(path):
    """The `doubt` cell is a message for the user, so only its presence is part of the format."""
    return [row | {"doubt": bool(row["doubt"])} for row in read_table(path)]


def run_enrich(server, output_directory, *flags):
    run_command(
        *("trainer", "enrich", "data/pairs.csv", "-o", output_directory, "--split", "train"),
        *("--base-url", f"http://127.0.0.1:{server.server_port}/v1", "--model", "mock", *flags),
    )


@pytest.mark.parametrize(("name", "flags"), [("enriched", []), ("enriched-plain", ["--plain"])])
def test_enrich_rebuilds_table_from_stored_answers(workspace, rejecting_server, name, flags):
    table_path = Path(name, "pairs.csv")
    expected_rows = read_enriched_table(table_path)
    table_path.unlink()
    run_enrich(rejecting_server, name, *flags)
    assert rejecting_server.request_count == 0
    assert read_enriched_table(table_path) == expected_rows


def test_enrich_keeps_edits_to_released_table(workspace, rejecting_server):
    table_path = Path("enriched/pairs.csv")
    table_path.write_bytes(table_path.read_bytes().replace(b"a blue skirt", b"a navy skirt"))
    run_enrich(rejecting_server, "enriched")
    assert "a navy skirt" in [row["medium"] for row in read_table(table_path)]

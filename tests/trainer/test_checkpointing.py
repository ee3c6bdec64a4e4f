import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from styleflow import StyleFlowError
from styleflow.adapter.serialization import MINI_PATH, load_adapter, save_adapter
from styleflow.data import splits
from styleflow.models import registry
from tests.support.processes import to_argv, wait_until
from tests.support.synthetic_data import create_garment_image, create_pair_rows, write_table
from tests.support.workers import start_worker, wait_for_exit
from tests.trainer.helpers import SHORT_RUN_FLAGS, assert_identical, load_weights, read_log
from trainer.__main__ import main
from trainer.losses.flow_matching import FlowMatchingObjective

# Kills its own process, with no cleanup, while it writes the state of its second checkpoint.
KILL_DURING_SAVE_SCRIPT = """
import os, signal
from trainer import checkpointing
write_bytes, paths = checkpointing.write_bytes, []
def write_or_kill(path, content):
    paths.append(path)
    if len(paths) == 2:
        path.write_bytes(content[:100])
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    write_bytes(path, content)
checkpointing.write_bytes = write_or_kill
"""


def test_run_killed_during_a_save_resumes_to_the_baseline(
    train_arguments, baseline_run, benchmark_directory, directory
):
    arguments = "trainer", *train_arguments, "-o", directory
    assert wait_for_exit(start_worker(*arguments, setup_script=KILL_DURING_SAVE_SCRIPT))
    assert (directory / "checkpoints" / "partial").is_dir()
    assert not (directory / "styleflow.safetensors").exists()
    main(to_argv(benchmark_directory, "-o", directory, "--resume"))
    assert_identical(load_weights(directory), load_weights(baseline_run))
    assert read_log(directory) == read_log(baseline_run)


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot catch SIGTERM")
def test_sigterm_saves_a_checkpoint_before_exiting(train_arguments, directory):
    arguments = to_argv(*train_arguments, "-o", directory)
    process = start_worker("trainer", *arguments, "--steps", 10**5, "--save-every", 10**5)
    try:
        wait_until(lambda: (directory / "log.jsonl").exists() or not process.is_alive())
        with pytest.raises(StyleFlowError, match="in use by another process"):
            main([*arguments, "--resume"])
        process.terminate()
        assert wait_for_exit(process) == 130
    finally:
        process.kill()
    [checkpoint] = (directory / "checkpoints").iterdir()
    assert int(checkpoint.name.removeprefix("step-")) == read_log(directory)[-1]["step"]


def test_existing_run_is_not_overwritten_or_resumed_with_changes(
    train_arguments, baseline_run, benchmark_directory, directory
):
    run_directory = shutil.copytree(baseline_run, directory / "run")
    edited_data = shutil.copytree(benchmark_directory, directory / "Shop")
    create_garment_image("skirt", "red", 999).save(edited_data / "img" / "1000.jpg")
    for arguments, message in [
        (train_arguments, "already contains a run"),
        ([*train_arguments, "--resume", "--rank", 8], "rank was 16, now 8"),
        ([edited_data, "--resume"], "images or instructions have changed"),
        ([*train_arguments, "--resume", "--steps", 2], "--steps must be >= 6 to resume, got 2"),
    ]:
        with pytest.raises(StyleFlowError, match=message):
            main(to_argv(*arguments, "-o", run_directory))
    assert_identical(load_weights(run_directory), load_weights(baseline_run))


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_resume_without_a_run_is_an_error(train_arguments, directory, flags):
    with pytest.raises(StyleFlowError, match="--resume found no run in .*rnu"):
        main(to_argv(*train_arguments, "-o", directory / "rnu", "--resume", *flags))
    assert not list(directory.iterdir())


@pytest.mark.parametrize(
    ("metadata", "message"),
    [({"format_version": 99}, "format_version 99.*Update"), ([], "is not the metadata of a run")],
)
def test_unreadable_run_metadata_is_rejected(train_arguments, directory, metadata, message):
    (directory / "run.json").write_text(json.dumps(metadata), encoding="utf-8")
    with pytest.raises(StyleFlowError, match=message):
        main(to_argv(*train_arguments, "-o", directory, "--resume"))


def test_finished_run_without_checkpoints_does_not_restart(
    train_arguments, baseline_run, directory
):
    ignore_checkpoints = shutil.ignore_patterns("checkpoints")
    run_directory = shutil.copytree(baseline_run, directory / "run", ignore=ignore_checkpoints)
    with pytest.raises(StyleFlowError, match="has no checkpoint to resume from"):
        main(to_argv(*train_arguments, "-o", run_directory, "--resume", "--steps", 8))


def test_resume_drops_a_log_entry_that_a_full_disk_truncated(
    train_arguments, baseline_run, directory
):
    run_directory = shutil.copytree(baseline_run, directory / "run")
    lines = (run_directory / "log.jsonl").read_bytes().splitlines(keepends=True)
    lines[2] = lines[2][:20]
    (run_directory / "log.jsonl").write_bytes(b"".join(lines))
    main(to_argv(*train_arguments, "-o", run_directory, "--resume"))
    assert [entry["step"] for entry in read_log(run_directory)] == [1, 2, 4, 5, 6]


def test_resume_does_not_replace_an_edited_model_card(train_arguments, baseline_run, directory):
    run_directory = shutil.copytree(baseline_run, directory / "run")
    card_path = run_directory / "MODEL_CARD.md"
    card_path.write_bytes(card_path.read_bytes().replace(b"## Use", b"## How to use it"))
    with pytest.raises(StyleFlowError, match="MODEL_CARD.md exists.*--overwrite"):
        main(to_argv(*train_arguments, "-o", run_directory, "--resume"))


def test_resume_keeps_the_saved_splits(train_arguments, directory, monkeypatch, capsys):
    table = write_table(directory / "pairs.csv", create_pair_rows(directory, 10))
    arguments = to_argv(table, *train_arguments[1:], "-o", directory / "run")
    main([*arguments, "--steps", "1"])
    monkeypatch.setattr(splits, "_HELD_OUT_FRACTIONS", {"test": 0.4, "valid": 0.2})
    main([*arguments, "--steps", "2", "--resume"])
    assert "Resuming after step 1." in capsys.readouterr().out


@pytest.mark.parametrize(
    "name", ["recipe.yaml", "run.json", "styleflow.safetensors", "samples/step-0000006.png"]
)
def test_foreign_file_is_not_replaced(train_arguments, directory, name):
    (directory / name).parent.mkdir(exist_ok=True)
    (directory / name).write_bytes(b"{}")
    with pytest.raises(StyleFlowError, match=f"{Path(name).name} exists.*--overwrite"):
        main(to_argv(*train_arguments, "-o", directory))
    assert (directory / name).read_bytes() == b"{}"


def test_overwrite_replaces_a_foreign_file(train_arguments, directory):
    (directory / "log.jsonl").write_bytes(b"not JSON\n")
    main(to_argv(*train_arguments, "-o", directory, "--steps", 1, "--overwrite"))
    assert [entry["step"] for entry in read_log(directory)] == [1]


def test_overwrite_replaces_no_input_run_or_checkpoint(train_arguments, baseline_run, directory):
    table_path = Path(shutil.copy(baseline_run / "split.jsonl", directory))
    recipe_path = Path(shutil.copy(baseline_run / "recipe.yaml", directory))
    (directory / "other" / "checkpoints" / "step-0000002").mkdir(parents=True)
    for arguments, message in [
        ([table_path, *train_arguments[1:], "-o", directory], "split.jsonl is an input"),
        ([*train_arguments, "--recipe", recipe_path, "-o", directory], "recipe.yaml is an input"),
        ([*train_arguments, "-o", directory / "other"], "step-0000002 belongs to no run"),
        ([*train_arguments, "-o", baseline_run], "already contains a run"),
    ]:
        with pytest.raises(StyleFlowError, match=message):
            main(to_argv(*arguments, "--overwrite"))


@pytest.mark.parametrize("message", ["non-finite", "No space left"])
def test_failure_keeps_the_last_valid_checkpoint(train_arguments, directory, monkeypatch, message):
    checkpoint = directory / "checkpoints" / "step-0000002"
    compute_loss, write_bytes = FlowMatchingObjective.compute_loss, Path.write_bytes

    def diverge_after_checkpoint(*args):
        return compute_loss(*args) * (float("inf") if checkpoint.exists() else 1)

    def fill_disk_after_checkpoint(path, content):
        if checkpoint.exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_bytes(path, content)

    if message == "non-finite":
        monkeypatch.setattr(FlowMatchingObjective, "compute_loss", diverge_after_checkpoint)
    else:
        monkeypatch.setattr(Path, "write_bytes", fill_disk_after_checkpoint)
    with pytest.raises(StyleFlowError, match=message):
        main(to_argv(*train_arguments, "-o", directory))
    assert list(directory.glob("checkpoints/step-*")) == [checkpoint]
    assert load_adapter(checkpoint / "styleflow.safetensors").seed_columns.any()


def test_mini_run_resumes_after_an_update_replaces_mini(three_pairs, directory, monkeypatch):
    run_directory = directory / "run"
    main(to_argv(three_pairs, "-o", run_directory, *SHORT_RUN_FLAGS, "--steps", 3))
    expected = load_weights(run_directory)
    shutil.rmtree(run_directory / "checkpoints" / "step-0000003")

    updated_mini = load_adapter(MINI_PATH)
    updated_mini.base_weights = {name: -w for name, w in updated_mini.base_weights.items()}
    changes = {"sizes": ((256, 256),), "cfg": 9.0, "text_length": 64, "lowercase": False}
    updated_mini.config = updated_mini.config.model_copy(update=changes)
    save_adapter(updated_mini, directory / "mini.safetensors")
    monkeypatch.setattr(registry, "MINI_PATH", directory / "mini.safetensors")
    main(to_argv(three_pairs, "-o", run_directory, "--resume"))
    assert (run_directory / "checkpoints" / "step-0000003").is_dir()
    assert_identical(load_weights(run_directory), expected)

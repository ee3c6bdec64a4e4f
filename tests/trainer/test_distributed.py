import shutil

import pytest
import safetensors.torch
import torch

from styleflow import StyleFlowError
from tests.support.processes import launch_two_processes, to_argv
from tests.support.workers import run_two_workers
from tests.trainer.helpers import load_weights, read_log
from trainer.__main__ import main
from trainer.recipe import RECIPE_DIRECTORY


def load_last_state(run_directory):
    path = run_directory / "checkpoints" / "step-0000006" / "state.safetensors"
    return safetensors.torch.load(path.read_bytes())


def assert_runs_match(actual_run, expected_run):
    for load in (load_weights, load_last_state):
        torch.testing.assert_close(load(actual_run), load(expected_run), atol=1e-5, rtol=0)
    for actual, expected in zip(read_log(actual_run), read_log(expected_run), strict=True):
        assert actual["learning_rate"] == expected["learning_rate"]
        assert actual == pytest.approx(expected, abs=1e-5)


def revert_run(run_directory, step):
    (run_directory / "styleflow.safetensors").unlink()
    for checkpoint in (run_directory / "checkpoints").iterdir():
        if int(checkpoint.name.removeprefix("step-")) > step:
            shutil.rmtree(checkpoint)


def test_ddp_on_two_processes_matches_one_process(train_arguments, baseline_run, directory):
    stdout = run_two_workers("trainer", *train_arguments, "-o", directory, "--micro-batch", 3)
    assert "on 2 x cpu." in stdout
    assert_runs_match(directory, baseline_run)


def test_fsdp_on_two_processes_resumes_trains_and_saves(
    baseline_run, benchmark_directory, directory
):
    run_directory = shutil.copytree(baseline_run, directory / "run")
    arguments = to_argv(benchmark_directory, "-o", run_directory, "--resume")
    revert_run(run_directory, step=2)
    flags = "--micro-batch 1 --checkpointing always --preview-every 3 --validate-every 6".split()
    config_file = RECIPE_DIRECTORY / "accelerate-fsdp.yml"
    result = launch_two_processes("trainer", *arguments, *flags, config_file=config_file)
    assert result.returncode == 0, result.stderr
    assert "on 2 x cpu with FSDP." in result.stdout
    assert "Resuming after step 2." in result.stdout
    assert (run_directory / "samples" / "step-0000003.png").is_file()
    assert_runs_match(run_directory, baseline_run)

    revert_run(run_directory, step=4)  # this checkpoint was saved under FSDP
    main([*arguments, "--preview-every", "0"])
    assert_runs_match(run_directory, baseline_run)


def test_fsdp_version_1_is_rejected(train_arguments, directory, monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    monkeypatch.setenv("FSDP_VERSION", "1")
    with pytest.raises(StyleFlowError, match="fsdp_version must be 2, got 1"):
        main(to_argv(*train_arguments, "-o", directory))

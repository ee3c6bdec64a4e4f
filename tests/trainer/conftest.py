import pytest

from tests.support.processes import to_argv
from tests.support.synthetic_data import create_benchmark
from tests.trainer.helpers import SHORT_RUN_FLAGS, create_plan
from trainer.__main__ import main
from trainer.checkpointing import RunDirectory
from trainer.loop import TrainingLoop
from trainer.process_state import isolate_process_state


@pytest.fixture
def create_loop(benchmark_directory, flux_directory, directory):
    """A factory of training loops. Keyword arguments override fields of the recipe."""

    def create(recipe_name="default", data=benchmark_directory, model=flux_directory, **overrides):
        plan = create_plan(data, model, recipe_name, **overrides)
        return TrainingLoop(plan, RunDirectory(directory))

    with isolate_process_state():
        yield create


@pytest.fixture
def three_pairs(directory):
    return create_benchmark(directory / "Shop", train=3, valid=0, test=0)


@pytest.fixture(scope="session")
def train_arguments(benchmark_directory, flux_directory):
    return to_argv(benchmark_directory, "--model", flux_directory, *SHORT_RUN_FLAGS)


@pytest.fixture(scope="session")
def baseline_run(train_arguments, shared_directory):
    """The directory of an uninterrupted single-process run with `train_arguments`."""
    run_directory = shared_directory / "baseline run"
    main(to_argv(*train_arguments, "-o", run_directory))
    return run_directory

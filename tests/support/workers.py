"""Run the trainer or the evaluation in processes that fork from a server with their imports.

A new interpreter takes over 10 s to import PyTorch and diffusers. Windows has only that method.
"""

import multiprocessing
import os
import tempfile
from pathlib import Path
from unittest import mock

from tests.support.processes import find_free_port, get_single_thread_env, to_argv

_CONTEXT = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
_PRELOADED_MODULES = [
    "trainer.train",
    "evaluation.run",
    "evaluation.generation",
    "styleflow.models.flux1.family",
    "styleflow.models.flux2.family",
    "lpips",
]
# A script, since a worker cannot unpickle a function of `tests`: a dependency has that name.
_WORKER_SCRIPT = """
import os, runpy, sys
os.environ.clear()
os.environ.update(environment)
sys.argv[1:], sys.stdout = argv, open(stdout, "w", encoding="utf-8")
exec(setup_script)
runpy.run_module(module, run_name="__main__")
"""


def start_worker(module, *arguments, environment=None, setup_script="", stdout=os.devnull):
    """Start `python -m MODULE ARGUMENTS` on one CPU thread, after `setup_script`."""
    _CONTEXT.set_forkserver_preload(_PRELOADED_MODULES)
    variables = {
        "module": module,
        "argv": to_argv(*arguments),
        "environment": get_single_thread_env() | (environment or {}),
        "setup_script": setup_script,
        "stdout": stdout,
    }
    worker = _CONTEXT.Process(target=exec, args=(_WORKER_SCRIPT, variables), daemon=True)
    with mock.patch.dict(os.environ, get_single_thread_env()):  # the server starts on first use
        worker.start()
    return worker


def wait_for_exit(worker):
    worker.join(400)
    return worker.exitcode


def run_two_workers(module, *arguments):
    """Run two ranks, with the variables that `accelerate launch` sets. Return rank 0's stdout."""
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(find_free_port())}
    shared |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    with tempfile.TemporaryDirectory() as directory:
        workers = []
        for rank in ("0", "1"):
            environment, stdout = shared | {"RANK": rank, "LOCAL_RANK": rank}, Path(directory, rank)
            workers.append(start_worker(module, *arguments, environment=environment, stdout=stdout))
        assert list(map(wait_for_exit, workers)) == [0, 0]
        return Path(directory, "0").read_text(encoding="utf-8")

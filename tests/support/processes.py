"""Run the project's commands in subprocesses."""

import os
import socket
import subprocess
import sys
import time

from tests.support.paths import REPOSITORY_ROOT


def to_argv(*arguments):
    return list(map(str, arguments))


def build_command(module, *arguments):
    return [sys.executable, "-m", module, *to_argv(*arguments)]


def run_module(module, *arguments, **subprocess_kwargs):
    defaults = {"cwd": REPOSITORY_ROOT, "capture_output": True, "encoding": "utf-8", "timeout": 400}
    return subprocess.run(build_command(module, *arguments), **(defaults | subprocess_kwargs))


def get_single_thread_env():
    return os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}


def launch_two_processes(module, *arguments, config_file=None):
    """`--multi_gpu` selects accelerate's multi-process launcher, which also works on CPUs."""
    flags = ["--config_file", config_file] if config_file else ["--multi_gpu"]
    flags += ["--num_processes", 2, "--main_process_port", find_free_port(), "-m"]
    env = get_single_thread_env()
    return run_module("accelerate.commands.launch", *flags, module, *arguments, env=env)


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_until(condition, timeout=180):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout} s"
        time.sleep(0.02)
    return result

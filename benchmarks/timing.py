"""Measure time and memory. Calls are interleaved, so background load affects all of them alike."""

import contextlib
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import psutil
import torch

Functions = dict[str, Callable[[], object]]  # the implementations to compare, by name


@dataclass
class Timing:
    """One row of speed.json."""

    case: str  # the workload
    contender: str  # the name of the implementation
    seconds: float  # the median
    spread: tuple[float, float]  # minimum and maximum seconds
    memory: float  # peak increase, in bytes
    ratio: float = 1.0  # speedup over the first implementation of the case


def read_clock() -> float:
    """`time.perf_counter()`, after all queued CUDA kernels have finished."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def time_call(function: Callable[[], object]) -> float:
    start = read_clock()
    function()
    return read_clock() - start


def time_interleaved(
    case: str,
    functions: Mapping[str, Callable[[], object]],
    rounds: int,
    warmup: Iterable[str] | None = None,
    time_factor: float = 1.0,
) -> list[Timing]:
    """Call each function once per round, after one untimed call of those in `warmup` (None: all).

    A function that returns a float has timed itself. All times are multiplied by `time_factor`.
    """
    for name in functions if warmup is None else warmup:
        functions[name]()
    durations: dict[str, list[float]] = {name: [] for name in functions}
    peak_bytes = dict.fromkeys(functions, 0.0)
    for _ in range(rounds):
        for name, function in functions.items():
            seconds, extra_bytes = _measure_call(function)
            durations[name].append(seconds * time_factor)
            peak_bytes[name] = max(peak_bytes[name], extra_bytes)
    timings: list[Timing] = []
    for name, values in durations.items():
        median, spread = statistics.median(values), (min(values), max(values))
        ratio = timings[0].seconds / median if timings else 1.0
        timings.append(Timing(case, name, median, spread, peak_bytes[name], ratio))
    return timings


def _measure_call(function: Callable[[], object]) -> tuple[float, float]:
    """Return seconds, and the peak increase in bytes: resident memory plus CUDA allocations."""
    resident_bytes, finished = [_get_resident_bytes()], threading.Event()
    cuda_bytes = torch.cuda.memory_allocated()
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    monitor = threading.Thread(target=_poll_resident_bytes, args=(resident_bytes, finished))
    monitor.start()
    try:
        start = read_clock()
        result = function()
        elapsed = read_clock() - start
    finally:
        finished.set()
        monitor.join()
    extra_bytes = float(max(resident_bytes) - resident_bytes[0])
    if torch.cuda.is_available():
        extra_bytes += torch.cuda.max_memory_allocated() - cuda_bytes
    return result if isinstance(result, float) else elapsed, extra_bytes


def _poll_resident_bytes(samples: list[int], finished: threading.Event) -> None:
    while not finished.wait(0.1):
        samples.append(_get_resident_bytes())


def _get_resident_bytes() -> int:
    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.Error):  # a child process may have exited
            total += process.memory_info().rss
    return total

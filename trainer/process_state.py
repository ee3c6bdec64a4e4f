"""Context managers that change process-wide state for a run, and restore it on exit."""

import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from accelerate.state import AcceleratorState, is_initialized
from torch.backends import cuda


@contextmanager
def isolate_process_state() -> Iterator[None]:
    """Scope the RNG state, warning filters, attention flags and accelerate's state to one run."""
    gpu_indices = range(torch.cuda.device_count())
    with torch.random.fork_rng(gpu_indices), warnings.catch_warnings(), ExitStack() as stack:
        # Mixed precision passes bf16 inputs to fp32 normalization layers on purpose.
        warnings.filterwarnings("ignore", "Mismatch dtype between input and weight")
        allows_reduction = cuda.fp16_bf16_reduction_math_sdp_allowed()
        stack.callback(cuda.allow_fp16_bf16_reduction_math_sdp, allows_reduction)
        stack.callback(cuda.enable_cudnn_sdp, cuda.cudnn_sdp_enabled())
        # At FLUX's size, cuDNN attention makes an illegal memory access (H200, torch 2.11).
        cuda.enable_cudnn_sdp(False)
        if not is_initialized():  # its singleton fixes the precision, and has no public reset
            stack.callback(AcceleratorState._reset_state, reset_partial_state=True)
        yield


@contextmanager
def catch_stop_signals() -> Iterator[threading.Event]:
    """Make SIGINT and SIGTERM set the yielded event instead of terminating the process."""
    stop_event = threading.Event()
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                previous_handler = signal.signal(number, lambda *_: stop_event.set())
                stack.callback(signal.signal, number, previous_handler)
        yield stop_event

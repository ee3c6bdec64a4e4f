import signal
import warnings

import pytest
import torch
from accelerate.state import is_initialized

from styleflow import StyleFlowError
from tests.support.processes import to_argv
from trainer import plan
from trainer.__main__ import main
from trainer.losses.flow_matching import FlowMatchingObjective


def get_process_state():
    return {
        "rng": torch.get_rng_state().tolist(),
        "warning_filters": list(warnings.filters),
        "cudnn_attention": torch.backends.cuda.cudnn_sdp_enabled(),
        "bf16_reduction": torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed(),
        "accelerate_is_initialized": is_initialized(),
        "signal_handlers": [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)],
    }


def test_train_restores_process_state(three_pairs, directory, monkeypatch):
    monkeypatch.setattr(plan, "has_fast_bf16", lambda device: True)  # selects math attention
    flags = "--resolution 64 --aspects 1 --steps 1 --batch-size 1".split()
    expected = get_process_state()
    main(to_argv(three_pairs, "-o", directory / "run", *flags))
    assert get_process_state() == expected


def test_train_restores_process_state_after_an_error(train_arguments, directory, monkeypatch):
    def raise_error(*_):
        raise StyleFlowError("injected error")

    monkeypatch.setattr(FlowMatchingObjective, "compute_loss", raise_error)
    expected = get_process_state()
    with pytest.raises(StyleFlowError, match="injected error"):
        main(to_argv(*train_arguments, "-o", directory))
    assert get_process_state() == expected

"""Sampling one FLUX image: StyleFlow against diffusers' FluxControlPipeline."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from ..config import SpeedConfig
from ..random_flux import NUM_STEPS
from ..sampler_baselines import read_best_model_calls
from ..sampling_contenders import SamplingContenders
from ..timing import Timing, time_interleaved


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    contenders = SamplingContenders(config)
    for batch_size, side in itertools.product(config.batches, config.sides):
        timings = time_interleaved(
            f"sampling {side}x{side}, batch {batch_size}",
            contenders.create_functions(batch_size, side),
            config.rounds,
            contenders.warmup_names,
            contenders.scale.get_time_factor(batch_size),
        )
        yield from timings[: len(contenders.pipelines)]
        peers = (timing for timing in timings if timing.contender in contenders.peer_names)
        fastest_peer = min(peers, key=lambda timing: timing.seconds)
        yield fastest_peer.extrapolate(
            "tuned peer, fewest calls", read_best_model_calls() / NUM_STEPS
        )
        yield from timings[len(contenders.pipelines) :]

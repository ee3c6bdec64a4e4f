"""From a new seed and instruction to a FLUX image: text encoders, VAE and sampling together."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from diffusers import AutoencoderKL
from diffusers.image_processor import VaeImageProcessor
from PIL import Image

from styleflow.models.vae import VaeCodec

from ..config import SpeedConfig
from ..sampling_contenders import SamplingContenders
from ..timing import Timing, time_call, time_interleaved
from .encoders import RandomEncoders, create_noise_image, run_round_trip


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    contenders = SamplingContenders(config)
    encoders, scale = RandomEncoders(contenders.scale), contenders.scale
    peer_vae = copy.deepcopy(encoders.vae)  # VaeCodec replaces its layers
    codec = VaeCodec(encoders.vae, scale.device)

    def time_request(run_vae: Callable[[], object], time_sampling: Callable[[], float]) -> float:
        sampling_seconds = time_sampling() * scale.get_time_factor(batch_size=1)
        return encoders.time_text_encoding() + time_call(run_vae) + sampling_seconds

    for side in config.sides:
        image, functions = create_noise_image(side), {}
        for name, time_sampling in contenders.create_functions(1, side).items():
            run_vae = partial(run_round_trip, codec, image)
            if name in contenders.pipelines:
                run_vae = partial(_run_peer_vae, peer_vae, image)
            functions[name] = partial(time_request, run_vae, time_sampling)
        case = f"request to image, {side}x{side}"
        yield from time_interleaved(case, functions, config.rounds, contenders.warmup_names)


@torch.no_grad()
def _run_peer_vae(vae: AutoencoderKL, image: Image.Image) -> list[Image.Image]:
    processor = VaeImageProcessor()
    pixels = processor.preprocess(image).to(vae.device, vae.dtype)
    return list(processor.postprocess(vae(pixels).sample.nan_to_num()))  # random weights overflow

"""FLUX's text encoders and VAE."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from PIL import Image
from transformers import CLIPTextConfig, CLIPTextModel, T5Config, T5EncoderModel

from styleflow.models.vae import VaeCodec

from ..config import SpeedConfig
from ..random_flux import TEXT_LENGTH, BenchmarkScale, build_vae
from ..timing import Timing, read_clock, time_interleaved

_T5_XXL = {"d_model": 4096, "d_ff": 10240, "num_heads": 64, "feed_forward_proj": "gated-gelu"}
_T5_LAYER_COUNT = 24
_VAE_CHANNELS = (128, 256, 512, 512)
_CLIP_L = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}


class RandomEncoders:
    """Full-size encoders. On a CPU, T5 has one layer and its time is extrapolated."""

    def __init__(self, scale: BenchmarkScale) -> None:
        self.scale = scale
        layer_count = 1 if scale.device.type == "cpu" else _T5_LAYER_COUNT
        t5_config = T5Config(num_layers=layer_count, **_T5_XXL)
        self.t5 = scale.materialize_model(partial(T5EncoderModel, t5_config)).eval()
        self.clip = CLIPTextModel(CLIPTextConfig(**_CLIP_L)).to(scale.device, scale.dtype).eval()
        self.vae = scale.materialize_model(partial(build_vae, _VAE_CHANNELS, layers_per_block=2))

    @torch.no_grad()
    def time_text_encoding(self) -> float:
        token_ids = torch.randint(1000, (1, TEXT_LENGTH), device=self.scale.device)
        start = read_clock()
        self.t5(token_ids)
        t5_end = read_clock()
        self.clip(token_ids[:, : self.clip.config.max_position_embeddings])
        clip_seconds = read_clock() - t5_end
        return (t5_end - start) * _T5_LAYER_COUNT / self.t5.config.num_layers + clip_seconds

    def sample_pixels(self, side: int) -> torch.Tensor:
        return torch.rand(1, 3, side, side).to(self.scale.device, self.scale.dtype)


def create_noise_image(side: int) -> Image.Image:
    return Image.effect_noise((side, side), 60).convert("RGB")


def run_round_trip(codec: VaeCodec, image: Image.Image) -> list[Image.Image]:
    return codec.decode(codec.encode([image]))


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    encoders = RandomEncoders(BenchmarkScale.detect())
    text_encoding = {"T5 and CLIP": encoders.time_text_encoding}
    yield from time_interleaved("one instruction", text_encoding, config.rounds)
    codec = VaeCodec(encoders.vae, encoders.scale.device)
    for side in config.sides:
        round_trip = {"StyleFlow": partial(run_round_trip, codec, create_noise_image(side))}
        yield from time_interleaved(f"VAE round trip, {side}x{side}", round_trip, config.rounds)

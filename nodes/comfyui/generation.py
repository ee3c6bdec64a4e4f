"""Run the tasks of Explore, Outfit and Edit with a graph's MODEL, CLIP and VAE."""

import functools
import itertools
import json
from collections.abc import Iterator, Sequence

from comfy.cli_args import args
from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP, VAE
from comfy_api.latest import io
from PIL import Image
from torch import Tensor

from ...styleflow.batching import split_batches
from ...styleflow.config.options import SamplingOptions, get_encoding_config
from ...styleflow.config.spec import get_spec
from ...styleflow.tasks.cells import CellGenerator
from ...styleflow.tasks.generation import GenerationRequest, LatentSampler
from .attachment import get_attachment
from .catalog import get_scorer
from .conditioning import encode_instruction, encode_negative, tokenize_instruction
from .provenance import get_provenance
from .sampling import sample_latents
from .seed import apply_seeds, decode_images, encode_images


class GraphSampler(LatentSampler):
    """Encodes each text, and each of successive seeds, only once."""

    def __init__(self, model: ModelPatcher, clip: CLIP, vae: VAE, show_preview: bool) -> None:
        attachment = get_attachment(model, "model")
        self.config, self.provenance = attachment.config, attachment.provenance
        self._model, self._clip, self._vae, self._show_preview = model, clip, vae, show_preview
        self._encode_instruction = functools.cache(functools.partial(encode_instruction, clip))
        self._encode_negative = functools.cache(functools.partial(encode_negative, clip))
        self._seed: Image.Image | None = None

    def check_instruction(self, instruction: str) -> None:
        tokenize_instruction(self._clip, instruction, self.config)

    def encode_image(self, image: Image.Image) -> Tensor:
        latent_format = self._model.get_model_object("latent_format")
        return latent_format.process_in(encode_images(self._model, self._vae, [image]))

    def decode_latents(self, latents: Tensor) -> list[Image.Image]:
        return decode_images(self._vae, latents)

    def sample_latents(
        self, requests: Sequence[GenerationRequest], options: SamplingOptions
    ) -> Iterator[Tensor]:
        """All `requests` must have one seed, and no start image or further references."""
        first, config = requests[0], get_encoding_config(self.config, options)
        size = first.size or first.seed.size
        if first.seed is not self._seed:
            self._seed, strength = first.seed, options.seed_strength
            self._seeded = apply_seeds(self._model, self._vae, [first.seed], size, strength)
        model, empty_latent = self._seeded
        token_count = get_spec(config).count_image_tokens(size)
        groups = itertools.groupby(
            requests, lambda item: (item.instruction, item.options or options)
        )
        for (instruction, options), group in groups:
            positive = self._encode_instruction(instruction, config)
            negative = self._encode_negative(options.negative, config) if options.negative else None
            for noise_seeds in split_batches([item.noise_seed for item in group], token_count):
                samples = empty_latent["samples"].expand(len(noise_seeds), -1, -1, -1)
                latent = {"samples": samples, "batch_index": noise_seeds}
                yield sample_latents(
                    model,
                    positive,
                    negative,
                    latent,
                    0,
                    options,
                    self._show_preview,
                    first.wrap_velocity,
                )


def create_cell_generator(
    model: ModelPatcher,
    clip: CLIP,
    vae: VAE,
    options: SamplingOptions,
    score: str,
    hidden: io.HiddenHolder,
) -> CellGenerator:
    sampler = GraphSampler(model, clip, vae, show_preview=False)
    sampler.provenance = get_provenance(model, clip, hidden.dynprompt, hidden.unique_id)
    return CellGenerator(sampler, options, get_scorer(score), serialize_workflow(hidden))


def serialize_workflow(hidden: io.HiddenHolder) -> dict[str, str]:
    """Return the PNG text chunks that Save Image writes."""
    if args.disable_metadata:
        return {}
    chunks = {"prompt": hidden.prompt, **(hidden.extra_pnginfo or {})}
    return {key: json.dumps(value) for key, value in chunks.items()}

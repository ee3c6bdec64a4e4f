"""Generate the cells of Explore and Outfit with a graph's MODEL, CLIP and VAE."""

import functools
import itertools
import json
from collections.abc import Iterator, Sequence

from comfy.cli_args import args
from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP, VAE
from comfy_api.latest import io
from PIL import Image

from ...styleflow.batching import split_batches
from ...styleflow.config.options import SamplingOptions, get_encoding_config
from ...styleflow.config.spec import get_spec
from ...styleflow.images.tensors import tensor_to_images
from ...styleflow.metadata.png import ImageMetadata
from ...styleflow.runtime.overflow import check_finite
from ...styleflow.tasks.cells import CellGenerator
from .attachment import get_attachment
from .catalog import get_scorer
from .conditioning import encode_instruction, encode_negative, tokenize_instruction
from .provenance import get_provenance
from .sampling import sample_latents
from .seed import apply_seeds


def create_cell_generator(
    model: ModelPatcher, clip: CLIP, vae: VAE, options: SamplingOptions, hidden: io.HiddenHolder
) -> CellGenerator:
    sampler = _CellSampler(model, clip, vae, options)
    return CellGenerator(
        sampler.config,
        options,
        get_provenance(model, clip, hidden.dynprompt, hidden.unique_id),
        get_scorer(),
        functools.partial(tokenize_instruction, clip, config=sampler.config),
        sampler.generate_images,
        serialize_workflow(hidden.prompt, hidden.extra_pnginfo),
    )


class _CellSampler:
    """Encodes each text, and each of successive seeds, only once."""

    def __init__(self, model: ModelPatcher, clip: CLIP, vae: VAE, options: SamplingOptions) -> None:
        self.config = config = get_encoding_config(get_attachment(model, "model").config, options)
        self._model, self._vae, self._size = model, vae, options.size or config.default_size
        self._encode = functools.cache(functools.partial(encode_instruction, clip, config=config))
        self._negate = functools.cache(functools.partial(encode_negative, clip, config=config))
        self._seed: Image.Image | None = None

    def generate_images(
        self, seed: Image.Image, cells: Sequence[ImageMetadata]
    ) -> Iterator[Image.Image]:
        if seed is not self._seed:
            self._seeded, self._latent = apply_seeds(self._model, self._vae, [seed], self._size)
            self._seed = seed
        options, token_count = (
            cells[0].options,
            get_spec(self.config).count_image_tokens(self._size),
        )
        negative = self._negate(options.negative) if options.negative else None
        for instruction, group in itertools.groupby(cells, lambda cell: cell.instruction):
            for noise_seeds in split_batches([cell.noise_seed for cell in group], token_count):
                samples = self._latent["samples"].expand(len(noise_seeds), -1, -1, -1)
                latent = {"samples": samples, "batch_index": noise_seeds}
                positive = self._encode(instruction)
                latents = sample_latents(
                    self._seeded, positive, negative, latent, 0, options, show_preview=False
                )
                yield from tensor_to_images(check_finite(self._vae.decode(latents), "vae"))


def serialize_workflow(prompt: dict, extra_pnginfo: dict | None) -> dict[str, str]:
    """Return the PNG text chunks that Save Image writes."""
    if args.disable_metadata:
        return {}
    chunks = {"prompt": prompt, **(extra_pnginfo or {})}
    return {key: json.dumps(value) for key, value in chunks.items()}

"""Generate batches of images from preprocessed requests: encode, sample and decode."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from .adapter.draft import find_draft_adapter
from .adapter.weights import Adapter
from .batching import ProgressCallback, split_batches
from .config.adapter import AdapterConfig
from .config.options import (
    SamplingOptions,
    SamplingParams,
    allows_draft_adapter,
    get_encoding_config,
    get_negative_config,
    resolve_options,
)
from .config.sizes import Size
from .config.spec import check_trained_size
from .errors import StyleFlowError
from .images.compositing import composite_region
from .images.tensors import images_to_tensor
from .metadata.png import ImageMetadata, attach_metadata
from .models.base import ModelFamily
from .models.text_embeddings import TextEmbeddings, stack_embeddings
from .runtime.devices import dispatch_modules, select_dtype, warn_if_large_on_cpu
from .sampling import flow
from .sampling.sampler import Sampler, SamplerInputs
from .storage.hashing import hash_pixels
from .storage.lru_cache import LruCache
from .tasks.generation import GenerationRequest, LatentSampler
from .text.instructions import check_instruction, check_readable


class ImageGenerator(LatentSampler):
    """Holds the loaded models, and caches of recently encoded images and instructions."""

    def __init__(
        self,
        family: ModelFamily,
        adapter: Adapter,
        strength: float,
        device: torch.device,
        compile: bool = False,
    ) -> None:
        self.family, self.config = family, family.resolve_config(adapter.config)
        self.provenance = adapter.get_provenance(Path(family.name).name, strength)
        self._reads_seed = adapter.seed_columns is not None or not family.spec.has_seed_columns
        parameter_count = family.count_parameters()
        warn_if_large_on_cpu(family.name, parameter_count, device)
        dtype = select_dtype(device, parameter_count)
        transformer = family.load_transformer(dtype)
        family.apply_adapter(transformer, adapter, strength, dtype)
        self.vae = family.load_vae(device)
        self.text_encoder = family.load_text_encoder(dtype, device)
        modulation = family.cache_modulation(transformer)
        offload_first = modulation.layers if modulation else []
        modules = [transformer, *self.text_encoder.modules]
        dispatch_modules(modules, device, offload_first, math.prod(self.config.default_size))
        self.sampler = Sampler(family, transformer, device, dtype, modulation)
        self._optimize_sampler = functools.partial(Sampler.optimize, compile=compile)
        self._optimize_sampler(self.sampler)
        self._latent_cache: LruCache[Tensor] = LruCache(256)
        self._text_cache: LruCache[TextEmbeddings] = LruCache(32)

    def check_instruction(self, instruction: str) -> None:
        check_instruction(instruction, self.config)
        self.family.count_tokens(instruction, self.config)

    def generate_images(
        self,
        requests: Sequence[GenerationRequest],
        options: SamplingOptions,
        batch_size: int | None = None,
        on_progress: ProgressCallback | None = None,
    ) -> Iterator[Image.Image]:
        """Yield one image per request, with its metadata."""
        batches = self.sample_latents(requests, options, batch_size, on_progress)
        images = itertools.chain.from_iterable(map(self.decode_latents, batches))
        for request, image in zip(requests, images, strict=True):
            if request.start and request.redraw:
                image = composite_region(image, request.start, request.redraw)
            used_options = (request.options or options).model_copy(update={"size": image.size})
            yield attach_metadata(image, self._make_metadata(request, used_options))

    def sample_latents(
        self,
        requests: Sequence[GenerationRequest],
        options: SamplingOptions,
        batch_size: int | None = None,
        on_progress: ProgressCallback | None = None,
    ) -> Iterator[Tensor]:
        """All `requests` must agree in size, in `wrap_velocity` and in having start and redraw."""
        for instruction in dict.fromkeys(request.instruction for request in requests):
            self.check_instruction(instruction)
        size = requests[0].size or requests[0].seed.size
        has_start = requests[0].start is not None
        self.check_options(options, size, has_start)
        is_refinement = has_start and not requests[0].redraw
        denoise = self.family.spec.refine_denoise if is_refinement else 1.0
        token_count, batches = self.family.spec.count_image_tokens(size), []
        for key, group in itertools.groupby(requests, lambda item: item.options or options):
            batch_options = key.model_copy(update={"size": size})
            sampler, params = self.select_sampler(batch_options, has_start, denoise)
            chunks = split_batches(list(group), token_count, batch_size)
            batches += [(batch, batch_options, sampler, params) for batch in chunks]
        step_numbers = itertools.count(1)
        step_count = sum(params.num_steps for *_, params in batches)

        def report_step(*_: object) -> None:
            if on_progress:
                on_progress(next(step_numbers), step_count)

        for batch, batch_options, sampler, params in batches:
            inputs = self.encode_requests(batch, batch_options, params)
            yield sampler.sample(inputs, params, report_step)

    def encode_image(self, image: Image.Image) -> Tensor:
        return self._encode_images([image])

    def decode_latents(self, latents: Tensor) -> list[Image.Image]:
        return self.vae.decode(latents)

    def select_sampler(
        self, options: SamplingOptions, has_start: bool = False, default_denoise: float = 1
    ) -> tuple[Sampler, SamplingParams]:
        sampler, config, has_negative = self.sampler, self.config, bool(options.negative.strip())
        if allows_draft_adapter(options, has_negative, has_start) and self._draft_adapter:
            sampler, config = self._draft_sampler, self._draft_adapter.config
        return sampler, resolve_options(options, config, has_negative, default_denoise)

    def encode_requests(
        self, batch: Sequence[GenerationRequest], options: SamplingOptions, params: SamplingParams
    ) -> SamplerInputs:
        config = get_encoding_config(self.config, options)
        shape = self.family.spec.get_latent_shape(params.size)
        noise = flow.sample_noise(shape, [request.noise_seed for request in batch])
        text = self._encode_texts([request.instruction for request in batch], config)
        inputs = SamplerInputs(noise, [], text, wrap_velocity=batch[0].wrap_velocity)
        if self._reads_seed:
            columns = zip(*([request.seed, *request.references] for request in batch), strict=True)
            inputs.seeds = [self._encode_images(list(c)) * options.seed_strength for c in columns]
        if params.cfg != 1:
            negatives = [options.negative] * len(batch)
            inputs.negative = self._encode_texts(negatives, get_negative_config(config))
        if starts := [request.start for request in batch if request.start]:
            inputs.start_latents = self._encode_images(starts)
        if masks := [request.redraw for request in batch if request.redraw]:
            inputs.redraw_mask = flow.downsample_mask(images_to_tensor(masks)[..., 0], shape[1:])
        return inputs

    @functools.cached_property
    def _draft_adapter(self) -> Adapter | None:
        return find_draft_adapter(self.provenance["adapter_digest"], self.provenance["strength"])

    @functools.cached_property
    def _draft_sampler(self) -> Sampler:
        assert self._draft_adapter
        family, device, dtype = self.family, self.sampler.device, self.sampler.dtype
        transformer = family.load_transformer(dtype)
        family.apply_adapter(transformer, self._draft_adapter, 1, dtype)
        sampler = Sampler(family, transformer.to(device), device, dtype)
        self._optimize_sampler(sampler)
        return sampler

    def check_options(self, options: SamplingOptions, size: Size, has_start: bool) -> None:
        check_readable(options.negative)
        check_trained_size(size, self.config)
        resolve_options(options, self.config, has_negative=bool(options.negative.strip()))
        if options.denoise not in (None, 1) and not has_start:
            raise StyleFlowError(
                f"denoise is {options.denoise:g}, which requires an initial image. "
                "Pass start to generate, or omit denoise."
            )

    def _encode_texts(self, texts: list[str], config: AdapterConfig) -> TextEmbeddings:
        keys = [(text, config.folding, config.prompt_template) for text in texts]
        encode = functools.partial(self.text_encoder.encode, config=config)
        return stack_embeddings(self._text_cache.get_or_compute(keys, texts, encode))

    def _encode_images(self, images: list[Image.Image]) -> Tensor:
        keys = [hash_pixels(image) for image in images]
        return torch.stack(self._latent_cache.get_or_compute(keys, images, self.vae.encode))

    def _make_metadata(self, request: GenerationRequest, options: SamplingOptions) -> ImageMetadata:
        return ImageMetadata(
            **self.provenance,
            seed=request.seed_name,
            seed_digest=hash_pixels(request.seed),
            start_digest=hash_pixels(request.start) if request.start else None,
            reference_digests=tuple(map(hash_pixels, request.references)),
            instruction=request.instruction,
            noise_seed=request.noise_seed,
            options=options,
        )

"""Collate samples into tensors, and apply the augmentations that work on encodings."""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pixel_unshuffle

from styleflow.config.sizes import Size
from styleflow.models.base import Conditioning
from styleflow.models.text_embeddings import MASKED_LOGIT, TextEmbeddings, stack_embeddings
from styleflow.sampling.flow import sample_noise

from ..plan import TrainingPlan
from .cache import STATISTICS_SAMPLE_COUNT, EncodingCache, ImageVariant
from .sampler import JITTER_STREAM, Sample


@dataclass(frozen=True)
class Batch:
    targets: Tensor  # clean latents, [B, C, H, W]; zeros in a distillation
    noise: Tensor  # [B, C, H, W]
    sigmas: Tensor  # noise levels in [0, 1], [B]
    conditioning: Conditioning


class Collator:
    def __init__(self, plan: TrainingPlan, cache: EncodingCache) -> None:
        self.plan, self.recipe, self.cache = plan, plan.recipe, cache
        self._get_keep_rates = functools.cache(self._compute_keep_rates)

    def collate(self, samples: list[Sample], step: int | None = None) -> Batch:
        """`samples` share one size. `step` seeds the augmentations, and None disables them."""
        recipe, cache = self.recipe, self.cache
        if self.plan.uses_targets:
            variants = [ImageVariant(s.target_path, s.size, mirrored=s.mirrored) for s in samples]
            targets = cache.load_latents(variants)
        else:
            shape = self.plan.family.spec.get_latent_shape(samples[0].size)
            targets = torch.zeros(len(samples), *shape)
        noise = sample_noise(targets.shape[1:], [sample.noise_seed for sample in samples])
        sigmas = torch.tensor([sample.sigma for sample in samples])
        texts = cache.load_texts([sample.instruction for sample in samples])
        text, offset, token_weights = stack_embeddings(texts), (0, 0), None
        if step is not None:
            rng = np.random.default_rng([recipe.random_seed, JITTER_STREAM, step])
            offset = int(rng.random() < recipe.grid_jitter), int(rng.random() < recipe.grid_jitter)
            if recipe.word_dropout or recipe.text_noise:
                text = self._augment_text(text, samples, [item.tokens.shape[1] for item in texts])
            if recipe.backdrop_tokens < 1:
                rates = self._get_keep_rates(samples[0].size, offset)
                token_weights = _sample_token_weights(rates, recipe.random_seed * 2**20 + step)
        seeds = []
        if self.plan.uses_seeds:
            seeds.append(_crop_latents(torch.cat(list(map(self._load_seed, samples))), offset))
        conditioning = Conditioning(text, seeds, recipe.guidance, offset, token_weights)
        targets, noise = _crop_latents(targets, offset), _crop_latents(noise, offset)
        return Batch(targets, noise, sigmas, conditioning)

    def _load_seed(self, sample: Sample) -> Tensor:
        """Return [1, C, H, W]. A dropped seed is zero."""
        if sample.seed_path is None:
            size = self.plan.config.get_seed_size(sample.size)
            return torch.zeros(1, *self.plan.family.spec.get_latent_shape(size))
        variant = self.cache.get_seed_variant(sample.seed_path, sample.size, sample.seed_view_index)
        return self.cache.load_latents([variant])

    def _augment_text(
        self, text: TextEmbeddings, samples: list[Sample], lengths: list[int]
    ) -> TextEmbeddings:
        """Apply `word_dropout`, which never masks the end token or padding, and `text_noise`."""
        scales, uniforms = torch.empty(len(samples), 1), torch.ones_like(text.log_counts)
        token_noise, pooled_noise = torch.zeros_like(text.tokens), torch.empty_like(text.pooled)
        generator = torch.Generator()
        # Each sample has its own random stream, so that it does not depend on its micro-batch.
        for row, (sample, length) in enumerate(zip(samples, lengths, strict=True)):
            generator.manual_seed(sample.noise_seed + 1)
            scales[row].uniform_(generator=generator)
            uniforms[row, :length].uniform_(generator=generator)
            token_noise[row, :length].normal_(generator=generator)
            pooled_noise[row].normal_(generator=generator)
        word_counts = torch.tensor([self.plan.token_counts[s.instruction] - 1 for s in samples])
        is_word = torch.arange(uniforms.shape[1]) < word_counts[:, None]
        is_dropped = is_word & (uniforms < self.recipe.word_dropout)
        scales, statistics = 2 * self.recipe.text_noise * scales, self.cache.text_statistics
        return TextEmbeddings(
            token_noise.mul_((scales * statistics["tokens"][0])[:, None]).add_(text.tokens),
            text.log_counts.masked_fill(is_dropped, MASKED_LOGIT),
            text.pooled + scales * statistics["pooled"][0] * pooled_noise,
        )

    def _compute_keep_rates(self, size: Size, offset: tuple[int, int]) -> Tensor:
        """Keep probability per token, [rows, columns]: low where images hardly vary (backdrop)."""
        paths = self.plan.list_paths("target", size)
        paths = paths[:: max(1, len(paths) // STATISTICS_SAMPLE_COUNT)]
        latents = self.cache.load_latents([ImageVariant(path, size) for path in paths])
        patches = pixel_unshuffle(_crop_latents(latents, offset), self.plan.family.spec.patch_size)
        variance = patches.double().var(dim=0, correction=0).mean(dim=0) + 1e-9
        return (2 * variance / variance.max()).clamp(self.recipe.backdrop_tokens, 1).float()


def _sample_token_weights(keep_rates: Tensor, random_seed: int) -> Tensor:
    """Inverse-probability weights: 1 / keep rate for a kept token, and 0 for a dropped one."""
    generator = torch.Generator().manual_seed(random_seed)
    order = torch.randperm(keep_rates.numel(), generator=generator)
    # Systematic sampling keeps each token at its own rate, with a nearly constant token count.
    cumulative = keep_rates.flatten()[order].cumsum(0) + torch.rand((), generator=generator)
    is_kept_shuffled = cumulative.floor().diff(prepend=torch.zeros(1)) > 0
    return is_kept_shuffled[order.argsort()].view(keep_rates.shape) / keep_rates


def _crop_latents(latents: Tensor, offset: tuple[int, int]) -> Tensor:
    """Crop `offset` (rows, columns) from both ends, which shifts the patch grid."""
    (rows, columns), (height, width) = offset, latents.shape[-2:]
    return latents[..., rows : height - rows, columns : width - columns]

"""Step distillation: each of the student's few steps imitates the teacher's guided steps.

Every step starts from the student's own previous output, so it learns to correct its own errors.
No target image is needed.
"""

import dataclasses
import functools
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.func import functional_call

from styleflow.config.options import SamplingOptions, resolve_options
from styleflow.models.text_embeddings import stack_embeddings
from styleflow.sampling.flow import get_schedule, sample_euler
from styleflow.sampling.sampler import Sampler, SamplerInputs

from ..data.cache import EncodingCache
from ..data.collate import Batch
from ..model import get_trainable_parameters
from ..plan import TrainingPlan
from .flow_matching import take_root


class DistillationObjective:
    def __init__(
        self, plan: TrainingPlan, transformer: nn.Module, cache: EncodingCache, device: torch.device
    ) -> None:
        """The teacher is `transformer` with its current trainable weights; the base is shared."""
        assert plan.initial_adapter
        self._plan, self._negative = plan, cache.load_texts([""])[0]
        self._teacher_config = plan.family.resolve_config(plan.initial_adapter.config)
        weights = {k: p.detach().clone() for k, p in get_trainable_parameters(transformer).items()}
        teacher = functools.partial(_call_with_weights, transformer, weights)
        self._teacher = Sampler(plan.family, teacher, device, plan.base_dtype)

    def compute_loss(self, model: Callable, batch: Batch) -> Tensor:
        """The RMS error of each step's velocity, averaged over the steps, [B]."""
        family, teacher, conditioning = self._plan.family, self._teacher, batch.conditioning
        options = SamplingOptions(size=family.spec.get_image_size(batch.noise))
        student_params = resolve_options(options, self._plan.config, has_negative=False)
        teacher_params = resolve_options(options, self._teacher_config, has_negative=False)
        teacher_sigmas = get_schedule(family.spec, teacher_params)
        negative = stack_embeddings([self._negative] * len(batch.noise))
        inputs = SamplerInputs(batch.noise, conditioning.seeds, conditioning.text, negative)
        teacher_fn = teacher.create_velocity_fn(inputs, teacher_params, teacher_sigmas)
        conditioning = dataclasses.replace(conditioning, guidance=student_params.guidance)
        latents, losses = batch.noise.to(teacher.device), []
        for start, end in pairwise(get_schedule(family.spec, student_params)):
            with torch.no_grad():
                endpoint = sample_euler(
                    teacher_fn, latents, slice_sigmas(teacher_sigmas, start, end)
                )
            velocity = family.predict_velocity(
                model, latents.to(teacher.dtype), start, conditioning
            )
            errors = velocity - (latents - endpoint) / (start - end)
            losses.append(take_root(errors.square().flatten(1).mean(dim=1)))
            latents = latents + (end - start) * velocity.detach()
        return torch.stack(losses).mean(dim=0)


def slice_sigmas(sigmas: Tensor, start: Tensor, end: Tensor) -> Tensor:
    """Return the part of a schedule from `start` to `end`, which replace their nearest levels."""
    first, last = (int((sigmas - sigma).abs().argmin()) for sigma in (start, end))
    return torch.cat([start[None], sigmas[first + 1 : last], end[None]])


def _call_with_weights(module: nn.Module, weights: dict[str, Tensor], **kwargs: object) -> object:
    return functional_call(module, weights, kwargs=kwargs)

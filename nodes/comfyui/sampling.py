"""Run StyleFlow's Euler loop as a ComfyUI sampler."""

import functools
import uuid
from collections.abc import Callable
from dataclasses import replace

import comfy.sample
import latent_preview
from comfy.model_management import throw_exception_if_processing_interrupted
from comfy.model_patcher import ModelPatcher, create_model_options_clone
from comfy.patcher_extension import WrapperExecutor, WrappersMP
from comfy.samplers import KSAMPLER, KSamplerX0Inpaint, Sampler, calc_cond_batch
from comfy_api.latest import io
from node_helpers import conditioning_set_values
from torch import Tensor

from ...styleflow.batching import broadcast_batch_size
from ...styleflow.config.options import (
    SamplingOptions,
    allows_draft_adapter,
    get_encoding_config,
    resolve_options,
)
from ...styleflow.config.spec import get_spec
from ...styleflow.errors import StyleFlowError
from ...styleflow.images.preprocessing import check_redraw_mask
from ...styleflow.sampling import flow
from ...styleflow.sampling.inpainting import InpaintingVelocity
from .attachment import DISABLE_SEED_KEY, MISSING_SEED_MESSAGE, REFERENCES_KEY, get_attachment
from .conditioning import DEFAULT_NEGATIVE_KEY, FOLDING_KEY, Conditioning, add_exclusion


def sample_latents(
    model: ModelPatcher,
    positive: Conditioning,
    negative: Conditioning | None,
    latent: io.Latent.Type,
    noise_seed: int,
    options: SamplingOptions,
    show_preview: bool = True,
    wrap_velocity: flow.VelocityWrapper | None = None,
) -> Tensor:
    attachment = get_attachment(model, "model")
    if not attachment.seed_count:
        raise StyleFlowError(MISSING_SEED_MESSAGE)
    if options.cfg != 1:
        negative = add_exclusion(positive, negative)
    start_latents = comfy.sample.fix_empty_latent_channels(model, latent["samples"])
    has_negative, has_start = negative is not None, bool(start_latents.any())
    if attachment.apply_draft and allows_draft_adapter(options, has_negative, has_start):
        model = attachment.apply_draft(model)
        attachment = get_attachment(model, "model")
    params = resolve_options(options, attachment.config, has_negative)
    if not has_start and (params.denoise < 1 or "noise_mask" in latent):
        raise StyleFlowError(
            f"latent is empty, but denoise ({params.denoise:g}) or a noise mask needs a start "
            "image. Connect an image's latent, or set denoise to 1 and remove the mask."
        )
    batch_size = broadcast_batch_size(model=attachment.seed_count, latent=len(start_latents))
    start_latents = start_latents.expand(batch_size, -1, -1, -1).contiguous()
    # Latent From Batch records each item's original index, so that the item keeps its noise.
    indices = latent.get("batch_index") if len(latent["samples"]) == batch_size else None
    noise_seeds = [noise_seed + index for index in indices or range(batch_size)]

    negative = negative or positive[0][1].get(DEFAULT_NEGATIVE_KEY)
    if negative is None and params.cfg != 1:
        raise StyleFlowError(
            f"cfg is {params.cfg:g}, which needs negative. Connect it, or use Instruction Builder."
        )
    folding = get_encoding_config(attachment.config, options).folding
    overrides: dict[str, object] = {FOLDING_KEY: folding}
    if options.guidance is not None or any("guidance" not in extras for _, extras in positive):
        overrides["guidance"] = params.guidance
    spec = get_spec(attachment.config)
    if spec.max_references:  # further seeds apply to both CFG branches, as the first does
        overrides[REFERENCES_KEY] = positive[0][1].get(REFERENCES_KEY, [])
    if params.seed_guidance != 1:
        model = model.clone()
        post_cfg_fn = functools.partial(_apply_seed_guidance, params.seed_guidance)
        model.set_model_sampler_post_cfg_function(post_cfg_fn)
    return comfy.sample.sample_custom(
        model,
        flow.sample_noise(start_latents.shape[1:], noise_seeds),
        params.cfg,
        KSAMPLER(
            _sample_euler,
            {"num_model_calls": params.num_model_calls, "wrap_velocity": wrap_velocity},
        ),
        flow.get_schedule(spec, replace(params, size=spec.get_image_size(start_latents))),
        conditioning_set_values(positive, overrides),
        conditioning_set_values(negative or positive, overrides),
        start_latents,
        noise_mask=_get_redraw_mask(latent, batch_size),
        callback=latent_preview.prepare_callback(model, params.num_steps) if show_preview else None,
        seed=noise_seed,
    )


def check_start_latent(
    executor: WrapperExecutor,
    noise: Tensor,
    start_latents: Tensor,
    sampler: Sampler,
    sigmas: Tensor,
    *args: object,
    **kwargs: object,
) -> Tensor:
    """An OUTER_SAMPLE wrapper for other sampler nodes, whose `denoise` shows only in `sigmas`."""
    if len(sigmas) > 1 and not start_latents.any():
        first_step = sigmas[0] - sigmas[1]
        # Some schedulers, such as ddim_uniform, start one step below 1 even at a denoise of 1.
        if sigmas[0] + first_step < 0.99:
            raise StyleFlowError(
                f"latent is empty, but sampling starts at sigma {sigmas[0]:.2f}, which needs a "
                "start image. Connect an image's latent, or set denoise to 1."
            )
    return executor(noise, start_latents, sampler, sigmas, *args, **kwargs)


def _get_redraw_mask(latent: io.Latent.Type, batch_size: int) -> Tensor | None:
    if (mask := latent.get("noise_mask")) is None:
        return None
    mask = mask.reshape(-1, *mask.shape[-2:])
    check_redraw_mask(bool(mask.any()), "latent")
    broadcast_batch_size(latent=batch_size, mask=len(mask))
    return flow.downsample_mask(mask, latent["samples"].shape[-2:])


def _sample_euler(
    denoiser: KSamplerX0Inpaint,
    noisy_latents: Tensor,
    sigmas: Tensor,
    extra_args: dict[str, object],
    callback: Callable[[dict[str, object]], None] | None,
    num_model_calls: int | None,
    wrap_velocity: flow.VelocityWrapper | None,
    **_: object,
) -> Tensor:
    mask, extra_args = extra_args["denoise_mask"], extra_args | {"denoise_mask": None}

    def predict_velocity(latents: Tensor, sigma: Tensor) -> Tensor:
        return (latents - denoiser(latents, sigma.expand(len(latents)), **extra_args)) / sigma

    def report_step(step: int, denoised: Tensor) -> None:
        throw_exception_if_processing_interrupted()
        if callback:
            callback({"i": step, "denoised": denoised, "x": denoised})

    velocity_fn = wrap_velocity(predict_velocity) if wrap_velocity else predict_velocity
    if isinstance(mask, Tensor):
        velocity_fn = InpaintingVelocity(velocity_fn, denoiser.latent_image, mask[:, :1], sigmas)
    return flow.sample_euler(velocity_fn, noisy_latents, sigmas, report_step, num_model_calls)


def _apply_seed_guidance(scale: float, args: dict) -> Tensor:
    """A post-CFG hook: run one more pass without the seed, and extrapolate away from it."""
    options = create_model_options_clone(args["model_options"])
    transformer_options = options["transformer_options"]
    transformer_options[DISABLE_SEED_KEY] = True
    # Give this pass its own EasyCache entry, and remove the wrapper that resets the step's skip
    # flag: the difference of a cached and a computed pass would amplify the cache's error.
    transformer_options["wrappers"].get(WrappersMP.CALC_COND_BATCH, {}).pop("easycache", None)
    positive = [entry | {"uuid": uuid.uuid5(entry["uuid"], "unseeded")} for entry in args["cond"]]
    [unseeded] = calc_cond_batch(args["model"], [positive], args["input"], args["sigma"], options)
    return args["denoised"] + flow.compute_seed_guidance(args["cond_denoised"], unseeded, scale)

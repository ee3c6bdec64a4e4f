"""Find the cheapest diffusers scheduler or step cache within the `fast` preset's quality limits.

`python -m scripts.find_shortcut DATA` tests Mini on the validation split, and saves the result.
"""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from itertools import batched

from benchmarks.random_flux import NUM_STEPS
from benchmarks.sampler_baselines import (
    BEST_BASELINE_PATH,
    SamplerBaseline,
    list_baseline_sweeps,
)
from styleflow import StyleFlow
from styleflow.config.options import SamplingOptions, SamplingParams, resolve_options
from styleflow.sampling.sampler import Sampler, SamplerInputs
from styleflow.storage.files import write_json

from .common import compute_mrr, compute_psnr, load_requests

_MIN_PSNR, _MAX_MRR_LOSS, _MAX_MODEL_CALLS, _BATCH_SIZE = 28, 0.02, 10, 8


def list_pareto_baselines(
    sampler: Sampler, inputs: SamplerInputs, params: SamplingParams
) -> Iterator[SamplerBaseline]:
    """Yield, cheapest first, each baseline with a lower latent error than all cheaper ones."""
    exact_latents, measurements = sampler.sample(inputs, params), []
    for sweep in list_baseline_sweeps():
        for baseline in sweep:
            latents, model_calls = baseline.sample_latents(sampler, inputs, params)
            if model_calls > _MAX_MODEL_CALLS:
                break
            log_error = (latents - exact_latents).square().mean(dim=(1, 2, 3)).log().mean()
            measurements.append((model_calls, float(log_error), baseline))
    min_error = float("inf")
    for _, error, baseline in sorted(measurements, key=lambda entry: entry[:2]):
        if error < min_error:
            min_error = error
            yield baseline


def main(data_path: str) -> None:
    pipeline, options = StyleFlow.load("mini"), SamplingOptions(steps=NUM_STEPS)
    split, requests = load_requests(pipeline, data_path, "valid")
    exact_images = list(pipeline.generator.generate_images(requests, options))
    exact_mrr = compute_mrr(split, exact_images)
    params = resolve_options(options, pipeline.config, has_negative=False)
    batches = batched(requests, _BATCH_SIZE, strict=False)
    all_inputs = [pipeline.generator.encode_requests(batch, options, params) for batch in batches]
    for baseline in list_pareto_baselines(pipeline.generator.sampler, all_inputs[0], params):
        images, call_counts = [], []
        for inputs in all_inputs:
            latents, call_count = baseline.sample_latents(
                pipeline.generator.sampler, inputs, params
            )
            images += pipeline.generator.vae.decode(latents)
            call_counts.append(call_count)
            if (psnr := compute_psnr(images, exact_images[: len(images)])) < _MIN_PSNR - 3:
                break  # too far below the limit for the remaining batches to recover
        model_calls = sum(call_counts) / len(call_counts)
        print(
            baseline, f"{model_calls:.1f} calls, {psnr:.1f} dB on {len(images)} images", flush=True
        )
        if psnr >= _MIN_PSNR and (loss := exact_mrr - compute_mrr(split, images)) <= _MAX_MRR_LOSS:
            result = {"model_calls": model_calls, "psnr": psnr, "mrr_loss": loss}
            write_json(BEST_BASELINE_PATH, {"baseline": asdict(baseline), **result})
            return
    sys.exit(f"No baseline meets the limits in {_MAX_MODEL_CALLS} calls. Raise _MAX_MODEL_CALLS.")


if __name__ == "__main__":
    main(sys.argv[1])

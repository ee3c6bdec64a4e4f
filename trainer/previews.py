"""Preview grids with three rows: validation seeds, generated images and true targets."""

from pathlib import Path

from tqdm import tqdm

from styleflow.config.options import SamplingOptions, resolve_options
from styleflow.errors import StyleFlowError
from styleflow.images.grid import make_grid
from styleflow.images.output import save_image
from styleflow.sampling.sampler import Sampler, SamplerInputs

from .data.cache import EncodingCache, ImageVariant
from .data.collate import Collator
from .data.sampler import get_validation_samples
from .plan import TrainingPlan

_MAX_COLUMNS = 6


def save_preview(
    plan: TrainingPlan, cache: EncodingCache, sampler: Sampler, path: Path | None
) -> None:
    """Every process runs the transformer, as FSDP requires. Only the one with a `path` saves."""
    samples = get_validation_samples(plan)[: min(_MAX_COLUMNS, len(plan.validation_pairs))]
    collator, [negative], latents = Collator(plan, cache), cache.load_texts([""]), []
    for sample in samples:
        batch = collator.collate([sample])
        seeds, text = batch.conditioning.seeds, batch.conditioning.text
        params = resolve_options(SamplingOptions(size=sample.size), plan.config, has_negative=False)
        latents.append(sampler.sample(SamplerInputs(batch.noise, seeds, text, negative), params))
    if path is None:
        return
    vae = plan.family.load_vae(sampler.device)  # freed on return
    seed_row = [cache.get_seed_variant(s.seed_path, s.size, None) for s in samples if s.seed_path]
    try:
        images = [cache.load_image(seed) for seed in seed_row]
        images += [vae.decode(latent)[0] for latent in latents]
        images += [cache.load_image(ImageVariant(s.target_path, s.size)) for s in samples]
        save_image(make_grid(images, len(samples)), path)
    except StyleFlowError as error:  # training reads only the cache, so it can continue
        tqdm.write(f"Skipped the preview {path.name}: {error}")

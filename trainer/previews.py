"""Preview grids with three rows: validation seeds, generated images and true targets."""

from pathlib import Path

from accelerate import Accelerator
from torch.nn import Module
from tqdm import tqdm

from styleflow.config.options import SamplingOptions, resolve_options
from styleflow.errors import StyleFlowError
from styleflow.images.grid import make_grid
from styleflow.images.output import save_image
from styleflow.sampling.sampler import Sampler, SamplerInputs

from .data.cache import ImageVariant
from .data.collate import Collator
from .data.sampler import get_validation_samples

_MAX_COLUMNS = 6


def save_preview(collator: Collator, model: Module, accelerator: Accelerator, path: Path) -> None:
    """Every process runs `model`, as FSDP requires. Only the main process saves."""
    plan, cache = collator.plan, collator.cache
    sampler = Sampler(plan.family, model, accelerator.device, plan.base_dtype)
    samples = get_validation_samples(plan)[: min(_MAX_COLUMNS, len(plan.validation_pairs))]
    [negative], latents = cache.load_texts([""]), []
    for sample in samples:
        batch = collator.collate([sample])
        seeds, text = batch.conditioning.seeds, batch.conditioning.text
        params = resolve_options(SamplingOptions(size=sample.size), plan.config, has_negative=False)
        latents.append(sampler.sample(SamplerInputs(batch.noise, seeds, text, negative), params))
    if not accelerator.is_main_process:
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

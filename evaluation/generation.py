"""Resumable image generation, sharded across processes."""

import contextlib
import gc
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

from accelerate import PartialState
from PIL import Image
from tqdm import tqdm

from styleflow.data.pair import Pair
from styleflow.errors import StyleFlowError
from styleflow.generator import GenerationRequest
from styleflow.images.output import save_image
from styleflow.images.preprocessing import load_garment_image, resize_and_pad
from styleflow.models.registry import resolve_model_for_inference
from styleflow.pipeline import StyleFlow
from styleflow.runtime.devices import has_gpu
from styleflow.storage.files import write_json
from styleflow.storage.hashing import hash_values
from styleflow.storage.outputs import check_outputs

from .conditions import Condition
from .config import EvaluationConfig
from .results import OUTPUT_KIND
from .splits import EvaluationSplit


@dataclass
class Batch:
    split: EvaluationSplit
    condition: Condition
    index: int  # among the batches of this split and condition
    pairs: dict[Path, Pair]  # by the path of the generated image


def generate_missing_images(
    config: EvaluationConfig, splits: list[EvaluationSplit]
) -> dict[str, object]:
    """Generate this process's incomplete batches. Return the settings that determine the images."""
    settings, state = _get_generator_settings(config), PartialState(cpu=not has_gpu())
    batches = []
    for split in splits:
        for condition in split.conditions:
            _record_settings(config, split, condition, settings)
            # Batches depend on neither the process count nor existing files, so nor do images.
            chunks = batched(split.get_items(condition), config.batch_size, strict=False)
            for index, chunk in enumerate(chunks):
                pairs = {split.get_image_path(config.output, condition, p): p for p in chunk}
                batches.append(Batch(split, condition, index, pairs))
    # Consecutive batches then have the same seeds, whose latents the pipeline caches.
    batches.sort(key=lambda batch: (batch.split.dataset, batch.index))
    shard = [batch for batch in batches if batch.index % state.num_processes == state.process_index]
    pending = [batch for batch in shard if not all(map(Path.exists, batch.pairs))]
    model_args = replace(config.model_args, device=config.model_args.device or str(state.device))
    total = sum(len(batch.pairs) for batch in pending)
    with tqdm(desc="Generating", total=total, disable=not (total and state.is_main_process)) as bar:
        for is_base, args in ((False, model_args), (True, replace(model_args, strength=0.0))):
            if group := [batch for batch in pending if (batch.condition.kind == "base") == is_base]:
                _generate_batches(args.load_pipeline(), config, group, bar)
                gc.collect()  # frees this pipeline's weights before the next model loads
    state.wait_for_everyone()
    state.destroy_process_group()
    return settings


def _create_request(
    pipeline: StyleFlow, config: EvaluationConfig, batch: Batch, pair: Pair
) -> GenerationRequest:
    split, condition, spec = batch.split, batch.condition, pipeline.generator.family.spec
    trained_size = split.data.select_size(pair, pipeline.config.sizes, spec.supports_any_size)
    size = config.sampling.size or trained_size
    seed_sizes = size, config.sampling.reference_size
    match condition.kind:
        case "blank":
            seed = pipeline.prepare(Image.new("RGB", size, "white"), None, *seed_sizes)
        case "vae":  # the target takes the seed's role: it is encoded and decoded
            seed = resize_and_pad(load_garment_image(pair.target), size, pipeline.config.backdrop)
        case "shuffled":
            seed = pipeline.prepare(split.shuffled_seeds[pair.id], None, *seed_sizes)
        case _:
            seed = pipeline.prepare(pair.seed, None, *seed_sizes)
    # The index is within the whole split, so a blank instruction changes no other item's noise.
    batch_offset = split.index_by_id[pair.id] % config.batch_size
    noise_key = batch_offset if config.scoring.protocol == "authors" else pair.id
    digest = hash_values(config.noise_seed, condition.sample_index, noise_key)
    noise_seed = int(digest[:15], 16)  # 60 bits
    return GenerationRequest(seed, condition.get_instruction(pair), noise_seed, size=size)


def _generate_batches(
    pipeline: StyleFlow, config: EvaluationConfig, batches: list[Batch], progress_bar: tqdm
) -> None:
    generator = pipeline.generator
    for batch in batches:  # validate all instructions before any generation
        for pair in batch.pairs.values():
            try:
                generator.check_instruction(batch.condition.get_instruction(pair))
            except StyleFlowError as error:
                raise StyleFlowError(f"{pair.origin}: {error}") from None
    for batch in batches:
        requests = {k: _create_request(pipeline, config, batch, p) for k, p in batch.pairs.items()}
        for size in {request.size for request in requests.values()}:
            paths = [path for path, request in requests.items() if request.size == size]
            group = [requests[path] for path in paths]
            if batch.condition.kind == "vae":
                images = generator.vae.decode(generator.vae.encode([item.seed for item in group]))
            else:
                images = list(generator.generate_images(group, config.sampling, len(group)))
            for path, image in zip(paths, images, strict=True):
                if not path.exists():  # an incomplete batch is generated whole
                    save_image(image, path)
        progress_bar.update(len(requests))


def _get_generator_settings(config: EvaluationConfig) -> dict[str, object]:
    args = config.model_args
    family, adapter = resolve_model_for_inference(args.model, args.adapter, args.components)
    noise_policy = "one for each item"  # stored values, which a resumed run compares
    if config.scoring.protocol == "authors":
        noise_policy = f"anew for each batch of {config.batch_size}"
    provenance = adapter.get_provenance(Path(family.name).name, args.strength)
    return {
        **provenance,
        "components": args.components and Path(args.components).name,
        "noise_seed": config.noise_seed,
        "noise": noise_policy,
        "options": config.sampling.model_dump(mode="json"),
    }


def _record_settings(
    config: EvaluationConfig,
    split: EvaluationSplit,
    condition: Condition,
    settings: Mapping[str, object],
) -> None:
    """Write the condition's settings.json. Reject existing images that had other settings."""
    path = split.get_directory(config.output, condition) / "settings.json"
    instructions = [(pair.id, condition.get_instruction(pair)) for pair in split.items]
    current = {**settings, "items": hash_values(split.hash_items(), instructions)}
    # List images before reading the settings: a concurrent process writes the settings first.
    has_images = any(path.parent.glob("*.jpg"))
    stored = _read_settings(path)
    check_outputs([path], OUTPUT_KIND, config.data, config.overwrite, [path] if stored else ())
    # "adapter" is only a file name; "adapter_digest" identifies the weights. An earlier release
    # stored fewer keys, and only those are compared.
    keys = [key for key in stored or current if key != "adapter"]
    changed = [key for key in keys if stored.get(key) != current.get(key)]
    if changed and has_images:
        raise StyleFlowError(
            f"{path.parent} has images generated with other settings ({', '.join(changed)}). "
            "Pass another --output, or delete that directory."
        )
    if changed:
        write_json(path, current, OUTPUT_KIND)


def _read_settings(path: Path) -> dict[str, object]:
    """Return an empty dictionary if `path` is missing, or is another program's file."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        settings = dict(json.loads(path.read_bytes()))
        if {"adapter_digest", "options", "items"} <= settings.keys():
            return settings
    return {}

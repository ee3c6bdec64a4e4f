"""Train a baseline in its run directory, and write its test outputs in the evaluation's layout."""

import json
from pathlib import Path

import safetensors.torch

from styleflow.adapter.serialization import read_header
from styleflow.data.dataset import PairDataset, load_pairs
from styleflow.data.discovery import find_tables
from styleflow.errors import StyleFlowError
from styleflow.images.output import save_image
from styleflow.images.tensors import tensor_to_images
from styleflow.runtime.devices import select_device
from styleflow.storage.files import lock_directory, write_bytes, write_json
from styleflow.storage.hashing import hash_values
from styleflow.storage.outputs import check_outputs

from ..conditions import list_conditions
from ..splits import select_splits
from .config import SPECS, BaselineConfig
from .inputs import BatchBuilder, Example
from .training import GanTrainer

_HEADER_KEY = "styleflow_baseline"
_FORMAT_VERSION = 1


def run_baseline(config: BaselineConfig) -> None:
    if config.epochs < 1:
        raise StyleFlowError(f"--epochs must be at least 1, got {config.epochs}.")
    data, kind = load_pairs(config.data, config.selection), f"the {config.name} baseline"
    print(data.format_report())
    select_splits(data, "train")  # rejects an empty split
    valid, test = (_list_examples(data, config.output, name) for name in ("valid", "test"))
    state_path, record_path = config.output / "state.safetensors", config.output / "baseline.json"
    inputs = [*config.data, *find_tables(config.data), *map(Path, data.images)]
    check_outputs([state_path, record_path, *test], kind, inputs, config.overwrite)
    record = _describe_run(config, data)
    with lock_directory(config.output):
        is_resumed = _check_checkpoint(state_path, record)
        spec, device = SPECS[config.name], select_device(config.device)
        builder = BatchBuilder(data.pairs, spec, config.settings.text_encoder, device)
        trainer = GanTrainer(spec, config.settings, builder, device)
        if is_resumed:
            trainer.load_state(safetensors.torch.load(state_path.read_bytes()))
        errors, header = trainer.validation_errors, {_HEADER_KEY: json.dumps(record)}
        while len(errors) < config.epochs:
            trainer.train_epoch(data.get_split("train"), list(valid.values()))
            write_bytes(state_path, safetensors.torch.save(trainer.get_state(), header), kind)
            print(f"Epoch {len(errors)} of {config.epochs}: validation L1 {errors[-1]:.4f}")
        outputs = trainer.generate_images(trainer.best_generator, list(test.values()))
        for path, (pixels, _) in zip(test, outputs, strict=True):
            save_image(tensor_to_images(pixels.permute(1, 2, 0)[None] / 2 + 0.5)[0], path, kind)
        best_epoch = errors.index(min(errors)) + 1
        write_json(record_path, record | {"validation_l1": errors, "epoch": best_epoch}, kind)
    print(f"Wrote {len(test):,} images from epoch {best_epoch}.", end=" ")
    print(f"Score them with: python -m evaluation DATA -o SCORES --generated {config.output}")


def _list_examples(data: PairDataset, directory: Path, split_name: str) -> dict[Path, Example]:
    """Map the output path of each of a split's items, at each instruction level, to its input."""
    return {
        split.get_image_path(directory, condition, pair): (pair, condition.get_instruction(pair))
        for split in select_splits(data, split_name)
        for condition in list_conditions(split.count_items_by_level(None), (), ())
        for pair in split.get_items(condition)
    }


def _describe_run(config: BaselineConfig, data: PairDataset) -> dict[str, object]:
    record = {"format_version": _FORMAT_VERSION, "name": config.name, **dict(config.settings)}
    if not SPECS[config.name].reads_text:
        record["text_encoder"] = None
    rows = [(pair.id, pair.split, pair.get_instructions()) for pair in data.pairs]
    return record | {"data": hash_values(rows)}


def _check_checkpoint(path: Path, record: dict[str, object]) -> bool:
    """Return whether `path` is a checkpoint to resume. Raise if it has other settings."""
    if not path.exists() or _HEADER_KEY not in (header := read_header(path)):
        return False
    saved = json.loads(header[_HEADER_KEY])
    if changed := [key for key, value in record.items() if saved.get(key) != value]:
        raise StyleFlowError(
            f"{path} was trained with other settings ({', '.join(changed)}). "
            "Restore them, or pass another --output."
        )
    return True

"""Select the items and conditions of an evaluation."""

from pathlib import Path

from styleflow.adapter.serialization import MINI_PATH
from styleflow.data.dataset import load_pairs
from styleflow.data.discovery import SPLIT_FILENAME
from styleflow.data.training_targets import find_run_directory, load_training_targets

from .conditions import list_conditions
from .config import EvaluationConfig
from .splits import EvaluationSplit, select_splits
from .training_overlap import exclude_training_overlap, find_training_overlap


def plan_splits(config: EvaluationConfig, is_main_process: bool) -> list[EvaluationSplit]:
    adapter_path = _find_adapter_file(config)
    run_directory = find_run_directory(adapter_path) if adapter_path else None
    saved_split = run_directory / SPLIT_FILENAME if run_directory else None
    data = load_pairs(config.data, config.selection, saved_split)
    if is_main_process:
        print(data.format_report())
    adapter_targets = load_training_targets(adapter_path) if adapter_path else None
    extras = config.extras if config.generates_images else ()
    splits = select_splits(data, config.scoring.split)
    for split in splits:
        split.training_overlap = find_training_overlap(split, adapter_targets)
        split.is_training_unknown = bool(adapter_path) and adapter_targets is None
        if config.scoring.protocol != "authors":  # the published rows are of the unmodified splits
            exclude_training_overlap(split)
        item_counts = split.count_items_by_level(config.levels)
        split.conditions = list_conditions(item_counts, config.ablation_levels or (), extras)
    return splits


def _find_adapter_file(config: EvaluationConfig) -> Path | None:
    """Another method's images have no adapter, unless a flag names the one to compare them with."""
    model_args = config.model_args
    if not model_args.adapter and model_args.model.lower() == "mini":
        return MINI_PATH if config.generates_images else None
    path = Path(model_args.adapter or model_args.model)
    return path if path.is_file() else None

"""Find the held-out pairs whose targets were trained on, exactly or as a re-encoded copy."""

from pathlib import Path

from styleflow.data.pair import Pair
from styleflow.data.training_targets import TrainingTargets
from styleflow.errors import StyleFlowError

from .results import read_results
from .splits import EvaluationSplit, describe_pairs


def find_training_overlap(
    split: EvaluationSplit, adapter_targets: TrainingTargets | None = None
) -> list[Pair]:
    """The data's own train split always counts, so that every method has the same items."""
    if split.name == "train":
        return []
    images = split.data.images
    train_images = {pair.target: images[pair.target] for pair in split.data.get_split("train")}
    item_images = {pair.target: images[pair.target] for pair in split.items}
    matches = TrainingTargets.from_images(train_images.values()).find_matches(item_images)
    if adapter_targets:
        matches |= adapter_targets.find_matches(item_images)
    return [pair for pair in split.items if pair.target in matches]


def exclude_training_overlap(split: EvaluationSplit) -> None:
    excluded_ids = {pair.id for pair in split.training_overlap}
    items = [pair for pair in split.items if pair.id not in excluded_ids]
    if not items:
        raise StyleFlowError(
            f"The {split.name} split of {split.dataset} consists of "
            f"{describe_pairs(split.items, 'with a training target')}, so no score would be "
            "valid. Pass pairs whose targets were held out, or the training run's directory."
        )
    split.items = items


def read_overlap_ids(directory: Path, dataset: str) -> set[str]:
    """Return the ids of the overlap that an evaluation in `directory` recorded, if there is one."""
    try:
        summary = read_results(directory)["datasets"][dataset]
    except StyleFlowError, KeyError:
        return set()
    return {entry["id"] for entry in summary.get("training_overlap", ())}

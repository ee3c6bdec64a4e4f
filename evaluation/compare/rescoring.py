"""Rescore runs on their shared items, whose targets become the catalog and the FID reference."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from styleflow.data.dataset import load_pairs
from styleflow.data.pair import Pair
from styleflow.errors import StyleFlowError

from ..conditions import Condition
from ..config import EvaluationConfig, ScoringConfig
from ..results import PAIRS_FILE, StoredRun, load_results
from ..run import score_images
from ..splits import EvaluationSplit, select_splits
from ..training_overlap import read_overlap_ids


def rescore_shared_items(runs: list[StoredRun], directories: Sequence[Path]) -> list[StoredRun]:
    """Write each run's new results to the corresponding entry of `directories`."""
    splits_by_run = [_load_splits(run) for run in runs]
    _keep_shared_items(splits_by_run)
    splits_by_run = [[split for split in splits if split.conditions] for splits in splits_by_run]
    if not all(splits_by_run):
        raise StyleFlowError(
            f"{', '.join(str(run.directory) for run in runs)} share no item with the same "
            "instruction. Score them on the same data and split."
        )
    for run, splits, directory in zip(runs, splits_by_run, directories, strict=True):
        protocol = run.results["protocol"]
        fields = {name: protocol[name] for name in ScoringConfig.model_fields if name in protocol}
        config = EvaluationConfig(
            data=(),
            output=directory,
            generated=run.directory / run.results["pictures"],
            name=run.results["name"],
            metrics=tuple(run.results["metrics"]),
            extras=(),
            # A run stores only its scored pairs, so no larger reference can be rebuilt.
            scoring=ScoringConfig.model_validate(fields | {"fid_reference": "split"}),
        )
        score_images(config, splits, run.results["generator"])
    return [load_results(directory) for directory in directories]


def _load_splits(run: StoredRun) -> list[EvaluationSplit]:
    data = load_pairs([run.directory / PAIRS_FILE])
    splits = select_splits(data, str(run.results["protocol"]["split"]))
    for split in splits:
        overlap_ids = read_overlap_ids(run.directory, split.dataset)
        split.training_overlap = [pair for pair in split.items if pair.id in overlap_ids]
        rows = run.results["datasets"][split.dataset]["rows"].values()
        split.conditions = [Condition("plain", r["level"]) for r in rows if r["kind"] == "plain"]
    return splits


def _keep_shared_items(splits_by_run: list[list[EvaluationSplit]]) -> None:
    """Drop the items that a run lacks, and blank each instruction on which two runs differ."""
    run_indices, instructions = defaultdict(set), defaultdict(set)  # by item; by item and level
    for run_index, splits in enumerate(splits_by_run):
        for split in splits:
            for pair, condition in itertools.product(split.items, split.conditions):
                key = _identify_item(split, pair)
                run_indices[key].add(run_index)
                instructions[key, condition.level].add(condition.get_instruction(pair))

    def is_shared(split: EvaluationSplit, pair: Pair) -> bool:
        return len(run_indices[_identify_item(split, pair)]) == len(splits_by_run)

    for split in itertools.chain.from_iterable(splits_by_run):
        split.items = [pair for pair in split.items if is_shared(split, pair)]
        split.training_overlap = [pair for pair in split.training_overlap if is_shared(split, pair)]
        for pair, condition in itertools.product(split.items, split.conditions):
            if len(instructions[_identify_item(split, pair), condition.level]) > 1:
                setattr(pair, str(condition.level), "")
        split.conditions = list(filter(split.get_items, split.conditions))


def _identify_item(split: EvaluationSplit, pair: Pair) -> tuple[str, str]:
    """An id can be a benchmark's own, so the images' digests identify an item instead."""
    return split.dataset, split.hash_item(pair)

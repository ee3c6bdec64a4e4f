"""Rescore runs on their shared items, whose targets become the catalog and the FID reference."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from styleflow.data.dataset import load_pairs
from styleflow.errors import StyleFlowError

from ..conditions import Condition
from ..config import EvaluationConfig, ScoringConfig
from ..results import PAIRS_FILE, StoredRun, load_results
from ..run import score_images
from ..splits import EvaluationPlan, EvaluationSplit, select_splits
from ..training_overlap import read_overlap_ids

_ItemKey = tuple[str, str]  # the dataset's name, and the digest of the item's two images


def rescore_shared_items(runs: list[StoredRun], directories: Sequence[Path]) -> list[StoredRun]:
    """Write each run's new results to the corresponding entry of `directories`."""
    plans = [_load_plan(run) for run in runs]
    shared_keys = set.intersection(*(_collect_item_keys(plan) for plan in plans))
    conflicts = _find_instruction_conflicts(plans)
    shared_plans = [_restrict_plan(plan, shared_keys, conflicts) for plan in plans]
    if not all(shared_plans):
        raise StyleFlowError(
            f"{', '.join(str(run.directory) for run in runs)} share no item with the same "
            "instruction. Score them on the same data and split."
        )
    for run, plan, directory in zip(runs, shared_plans, directories, strict=True):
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
        score_images(config, plan, run.results["generator"])
    return [load_results(directory) for directory in directories]


def _load_plan(run: StoredRun) -> EvaluationPlan:
    data, plan = load_pairs([run.directory / PAIRS_FILE]), []
    for split in select_splits(data, str(run.results["protocol"]["split"])):
        overlap_ids = read_overlap_ids(run.directory, split.dataset)
        split.training_overlap = [pair for pair in split.items if pair.id in overlap_ids]
        rows = run.results["datasets"][split.dataset]["rows"].values()
        conditions = [Condition("plain", row["level"]) for row in rows if row["kind"] == "plain"]
        plan.append((split, conditions))
    return plan


def _collect_item_keys(plan: EvaluationPlan) -> set[_ItemKey]:
    return {(split.dataset, split.hash_item(pair)) for split, _ in plan for pair in split.items}


def _find_instruction_conflicts(plans: Sequence[EvaluationPlan]) -> dict[_ItemKey, set[str]]:
    """Return, by item, the levels at which two runs have different instructions."""
    first_instructions: dict[tuple[_ItemKey, Condition], str] = {}
    conflicts: dict[_ItemKey, set[str]] = {}
    for split, conditions in itertools.chain.from_iterable(plans):
        for pair, condition in itertools.product(split.items, conditions):
            key, text = (split.dataset, split.hash_item(pair)), condition.get_instruction(pair)
            if condition.level and first_instructions.setdefault((key, condition), text) != text:
                conflicts.setdefault(key, set()).add(condition.level)
    return conflicts


def _restrict_plan(
    plan: EvaluationPlan, shared_keys: set[_ItemKey], conflicts: dict[_ItemKey, set[str]]
) -> EvaluationPlan:
    restricted = []
    for split, conditions in plan:
        shared_split = _restrict_split(split, shared_keys, conflicts)
        if remaining := list(filter(shared_split.get_items, conditions)):
            restricted.append((shared_split, remaining))
    return restricted


def _restrict_split(
    split: EvaluationSplit, shared_keys: set[_ItemKey], conflicts: dict[_ItemKey, set[str]]
) -> EvaluationSplit:
    """Keep the shared items, and blank their conflicting instructions."""
    items = []
    for pair in split.items:
        if (key := (split.dataset, split.hash_item(pair))) in shared_keys:
            items.append(replace(pair, **dict.fromkeys(conflicts.get(key, ()), "")))  # type: ignore[arg-type]
    shared_ids = {pair.id for pair in items}
    overlap = [pair for pair in split.training_overlap if pair.id in shared_ids]
    return replace(split, items=items, training_overlap=overlap)

"""The items to evaluate, and the paths of their generated images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from styleflow.data.dataset import PairDataset
from styleflow.data.pair import Pair
from styleflow.data.subsampling import subsample_evenly
from styleflow.errors import StyleFlowError
from styleflow.storage.hashing import hash_values
from styleflow.text.instructions import DETAIL_LEVELS, DetailLevel

from .conditions import Condition

_DIVERSITY_ITEM_COUNT = 32
_MAX_NAMED_PAIRS = 10


@dataclass
class EvaluationSplit:
    dataset: str
    name: str
    items: list[Pair]  # unique by id and sorted by id, so that row order has no effect
    data: PairDataset
    conditions: list[Condition] = field(default_factory=list)
    training_overlap: list[Pair] = field(default_factory=list)  # their targets were trained on
    is_training_unknown: bool = False  # the adapter has no record of its training targets

    def hash_items(self, condition: Condition | None = None) -> str:
        items = self.get_items(condition) if condition else self.items
        return hash_values([self.hash_item(pair) for pair in items])

    def hash_item(self, pair: Pair) -> str:
        return hash_values(self.data.get_digest(pair.seed), self.data.get_digest(pair.target))

    def deduplicate_targets(self, pairs: Sequence[Pair]) -> list[Pair]:
        return list({self.data.get_digest(pair.target): pair for pair in pairs}.values())

    def get_items(self, condition: Condition) -> list[Pair]:
        items = list(filter(condition.includes_pair, self.items))
        is_subsampled = condition.kind == "noise"
        return subsample_evenly(items, _DIVERSITY_ITEM_COUNT) if is_subsampled else items

    def get_directory(self, root: Path, condition: Condition) -> Path:
        return root / self.dataset / self.name / condition.directory_name

    def get_image_path(self, root: Path, condition: Condition, pair: Pair) -> Path:
        return self.get_directory(root, condition) / f"{pair.id}_template.jpg"

    def find_images(
        self, root: Path, condition: Condition, items: Sequence[Pair] | None = None
    ) -> list[str]:
        """Return each item's generated image: the JPEG, or else a PNG with the same stem."""
        items = self.get_items(condition) if items is None else items
        jpegs = [self.get_image_path(root, condition, pair) for pair in items]
        paths = [path if path.is_file() else path.with_suffix(".png") for path in jpegs]
        if missing := [path.with_suffix(".jpg") for path in paths if not path.is_file()]:
            raise StyleFlowError(
                f"{missing[0]} is missing ({len(missing)} of {len(paths)} images are). Generate "
                "all the files that --export-list lists, or select other --levels."
            )
        return [str(path) for path in paths]

    def count_items_by_level(
        self, requested: Sequence[DetailLevel] | None
    ) -> dict[DetailLevel, int]:
        """Count the instructions of each `requested` level, or of each level that has any."""
        counts = Counter(level for pair in self.items for level in pair.get_instructions())
        if missing := [level for level in requested or () if not counts[level]]:
            raise StyleFlowError(
                f"{self.items[0].source}: no {self.name} pair has a {missing[0]} instruction. "
                "Run `python -m trainer enrich`, or omit that level."
            )
        return {level: counts[level] for level in DETAIL_LEVELS if level in (requested or counts)}

    def describe_omissions(self) -> list[str]:
        """Name the pairs that are missing from every score, or from some."""
        notes = []
        skipped = [(pair.dataset, pair.split) for pair, _ in self.data.skipped]
        if skipped_count := skipped.count((self.dataset, self.name)):
            notes.append(f"The split is incomplete: {skipped_count} rows have unreadable images.")
        if overlap := self.training_overlap:
            is_scored = overlap[0].id in self.index_by_id
            action = "Scored, as --protocol authors requires" if is_scored else "Not scored"
            notes.append(f"{action}: {describe_pairs(overlap, 'with a training target')}.")
        if self.is_training_unknown:
            notes.append(
                "The adapter has no record of its training targets, so the items were checked "
                "only against the train split of this data."
            )
        for condition in self.conditions:
            blank = [pair for pair in self.items if not condition.includes_pair(pair)]
            if blank and condition.kind == "plain":
                description = describe_pairs(blank, f"with no {condition.level} instruction")
                notes.append(f"Not scored at the {condition.level} level: {description}.")
        return notes

    @cached_property
    def index_by_id(self) -> dict[str, int]:
        return {pair.id: index for index, pair in enumerate(self.items)}

    @cached_property
    def shuffled_seeds(self) -> dict[str, str]:
        """Item id -> the next seed in a fixed random cycle that differs from the item's own."""
        order = np.random.default_rng(0).permutation(len(self.items))
        pairs, seeds = [self.items[index] for index in order], {}
        for index, pair in enumerate(pairs):
            digest = self.data.get_digest(pair.seed)
            later = (pairs[(index + step) % len(pairs)].seed for step in range(1, len(pairs)))
            different = (seed for seed in later if self.data.get_digest(seed) != digest)
            seeds[pair.id] = next(different, pair.seed)
        return seeds


def select_splits(data: PairDataset, split_name: str) -> list[EvaluationSplit]:
    """Return the split named `split_name` of each dataset in `data`."""
    pairs_by_dataset: dict[str, dict[str, Pair]] = {}
    for pair in data.get_split(split_name):
        pairs = pairs_by_dataset.setdefault(pair.dataset, {})
        pairs[pair.id] = _fill_blank_cells(pairs[pair.id], pair) if pair.id in pairs else pair
    if not pairs_by_dataset:
        raise StyleFlowError(
            f"{data.pairs[0].source}: the {split_name} split is empty. "
            f"Set the split of some rows to {split_name}, or pass another --split."
        )
    return [
        EvaluationSplit(dataset, split_name, [pairs[key] for key in sorted(pairs)], data)
        for dataset, pairs in pairs_by_dataset.items()
    ]


def describe_pairs(pairs: Sequence[Pair], qualifier: str) -> str:
    """For example, "2 pairs QUALIFIER (pairs.csv, rows 3, 7)". Reports omit the directory."""
    rows_by_table: dict[str, list[str]] = {}
    for pair in sorted(pairs, key=lambda pair: (pair.source, pair.row))[:_MAX_NAMED_PAIRS]:
        rows_by_table.setdefault(Path(pair.source).name, []).append(str(pair.row))
    origins = [
        f"{table}, {'row' if len(rows) == 1 else 'rows'} {', '.join(rows)}"
        for table, rows in rows_by_table.items()
    ]
    if len(pairs) > _MAX_NAMED_PAIRS:
        origins.append(f"{len(pairs) - _MAX_NAMED_PAIRS} more")
    noun = "pair" if len(pairs) == 1 else "pairs"
    return f"{len(pairs)} {noun} {qualifier} ({'; '.join(origins)})"


def _fill_blank_cells(pair: Pair, duplicate: Pair) -> Pair:
    blank_names = [name for name in (*DETAIL_LEVELS, "category") if not getattr(pair, name)]
    return replace(pair, **{name: getattr(duplicate, name) for name in blank_names})

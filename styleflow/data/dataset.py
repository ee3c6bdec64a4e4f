"""Load, validate and split a dataset of pairs."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..config.sizes import Size, find_nearest_size
from ..errors import StyleFlowError
from ..storage.files import atomic_write, encode_text
from .discovery import SPLIT_FILENAME, find_tables
from .pair import SPLITS, Pair
from .scan import ImageInfo, find_near_duplicates, scan_images
from .selection import DataSelection
from .sources import BENCHMARK_SIZES, PairReader
from .splits import assign_splits, cluster_pairs, find_leaks
from .table_reader import read_rows

_SAVED_FIELDS = (
    *("seed", "target", "dataset", "source", "row", "high", "medium", "low", "template"),
    *("category", "group", "split", "id"),
)


@dataclass
class PairDataset:
    pairs: list[Pair]
    images: dict[str, ImageInfo]  # by path
    skipped: list[tuple[Pair, str]] = field(default_factory=list)  # with the error message
    leaks: list[tuple[Pair, Pair]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how the tables were interpreted

    def get_digest(self, path: str) -> str:
        return self.images[path].digest

    def get_split(self, name: str) -> list[Pair]:
        return [pair for pair in self.pairs if pair.split == name]

    def select_size(
        self, pair: Pair, candidate_sizes: Sequence[Size], use_benchmark_size: bool
    ) -> Size:
        """Return the benchmark's size, or the candidate nearest to the target's aspect ratio."""
        if use_benchmark_size and (side := BENCHMARK_SIZES.get(pair.dataset)):
            return side, side
        return find_nearest_size(candidate_sizes, self.images[pair.target].aspect_ratio)

    def format_report(self, max_examples: int | None = 10) -> str:
        lines = list(self.notes)
        for name in dict.fromkeys(pair.dataset for pair in self.pairs):
            pairs = [pair for pair in self.pairs if pair.dataset == name]
            counts = Counter(pair.split for pair in pairs)
            lines.append(
                f"{name}: {len(pairs):,} pairs "
                f"({', '.join(f'{counts[split]:,} {split}' for split in SPLITS)}); "
                f"{len({self.get_digest(pair.seed) for pair in pairs}):,} distinct seeds, "
                f"{len({self.get_digest(pair.target) for pair in pairs}):,} distinct targets; "
                f"{len(pairs) - len({pair.id for pair in pairs}):,} rows repeat a pair."
            )
        if count := sum(not pair.get_instructions() for pair in self.pairs):
            lines.append(f"{count:,} pairs have no instruction or category, and use empty text.")
        if self.skipped:
            lines.append(f"Left out: {len(self.skipped):,} rows with a missing or invalid image.")
            lines += [f"  {pair.origin}: {error}" for pair, error in self.skipped[:max_examples]]
        if self.leaks:
            lines.append(
                f"Leaks in the given splits: {len(self.leaks):,} targets, groups or reversed pairs "
                "occur in two splits, which inflates held-out scores. The splits are not modified."
            )
            for first, second in self.leaks[:max_examples]:
                lines.append(f"  {first.origin} ({first.split}), {second.origin} ({second.split})")
        return "\n".join(lines)

    def save(self, path: Path, kind: str = "") -> None:
        """Write a JSONL table, including the splits, that `load_pairs` can read."""
        with atomic_write(path, kind) as temp_path, temp_path.open("wb") as file:
            for pair in self.pairs:
                row = {name: getattr(pair, name) for name in _SAVED_FIELDS}
                row["target_digest"] = self.get_digest(pair.target)
                file.write(encode_text(json.dumps(row, ensure_ascii=False) + "\n"))


def load_pairs(
    paths: Sequence[str | os.PathLike[str]],
    selection: DataSelection | None = None,
    saved_split: Path | None = None,
    keep_cells: bool = False,
) -> PairDataset:
    """`saved_split` is the split file of a training run."""
    reader = PairReader(selection or DataSelection(), keep_cells)
    pairs = reader.read_pairs(find_tables(paths))
    source_names = ", ".join(map(str, paths))
    if not pairs:
        raise StyleFlowError(f"{source_names} has no pairs. Add a row for each seed and target.")
    image_paths = dict.fromkeys(path for pair in pairs for path in (pair.seed, pair.target))
    images, errors = scan_images(list(image_paths))
    dataset = PairDataset([], images, notes=reader.notes)
    for pair in pairs:
        if error := errors.get(pair.seed) or errors.get(pair.target):
            dataset.skipped.append((pair, error))
            continue
        pair.id = pair.id or f"{images[pair.seed].digest[:16]}_{images[pair.target].digest[:16]}"
        dataset.pairs.append(pair)
    if not dataset.pairs:
        pair, error = dataset.skipped[0]
        remedy = "Paths are relative to the table."
        if pair.source.endswith(SPLIT_FILENAME):
            remedy = "Pass the data's new path: in place of the run, or after it for distill."
        raise StyleFlowError(
            f"No row of {source_names} has two readable images. {remedy} {pair.origin}: {error}"
        )
    _apply_known_splits(dataset, saved_split)
    duplicates = find_near_duplicates(images[pair.target] for pair in dataset.pairs)
    clusters = cluster_pairs(dataset.pairs, dataset.get_digest, duplicates)
    assign_splits(clusters)
    dataset.leaks = find_leaks(clusters)
    return dataset


def _apply_known_splits(dataset: PairDataset, saved_split: Path | None) -> None:
    """By priority: the row's split, a held-out table's name, the saved split, any table's name."""
    saved_rows = read_rows(saved_split, ("target_digest", "split")) if saved_split else ()
    split_by_digest: dict[str, str] = {}
    for _, row in saved_rows:
        if split_by_digest.get(row["target_digest"]) != "train":  # it was trained on in any case
            split_by_digest[row["target_digest"]] = row["split"]
    for pair in dataset.pairs:
        held_out_split = "" if pair.default_split == "train" else pair.default_split
        run_split = split_by_digest.get(dataset.get_digest(pair.target))
        pair.split = pair.split or held_out_split or run_split or pair.default_split

"""Assign missing train/valid/test splits without leakage, and detect leakage in given splits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from scipy.cluster.hierarchy import DisjointSet

from .pair import Pair

_HELD_OUT_FRACTIONS = {"test": 0.10, "valid": 0.05}


def cluster_pairs(
    pairs: Sequence[Pair], get_digest: Callable[[str], str], duplicates: Iterable[tuple[str, str]]
) -> list[list[Pair]]:
    """Cluster the pairs that must share a split: same target, same group, or A→B and B→A."""
    images = DisjointSet(get_digest(path) for pair in pairs for path in (pair.seed, pair.target))
    for first, second in duplicates:
        images.merge(first, second)
    image_ids = {digest: min(subset) for subset in images.subsets() for digest in subset}
    seed_ids = [image_ids[get_digest(pair.seed)] for pair in pairs]
    target_ids = [image_ids[get_digest(pair.target)] for pair in pairs]
    edges = set(zip(seed_ids, target_ids, strict=True))
    targets = DisjointSet(target_ids)
    group_targets: dict[tuple[str, str], str] = {}  # the first target of each (dataset, group)
    for pair, seed, target in zip(pairs, seed_ids, target_ids, strict=True):
        if (target, seed) in edges:
            targets.merge(seed, target)
        if pair.group:
            targets.merge(target, group_targets.setdefault((pair.dataset, pair.group), target))
    cluster_ids = {target: min(subset) for subset in targets.subsets() for target in subset}
    clusters = defaultdict(list)
    for pair, target in zip(pairs, target_ids, strict=True):
        clusters[cluster_ids[target]].append(pair)
    # Sorting by content hash is a shuffle that does not depend on row order or file names.
    return [clusters[cluster_id] for cluster_id in sorted(clusters)]


def assign_splits(clusters: list[list[Pair]]) -> None:
    counts = Counter(pair.split for cluster in clusters for pair in cluster)
    total_count = counts.total()
    for cluster in clusters:
        split = _select_split(cluster, counts, total_count)
        for pair in cluster:
            if not pair.split:
                pair.split = split
                counts[split] += 1


def _select_split(cluster: list[Pair], counts: Counter[str], total_count: int) -> str:
    """Prefer a split that the cluster already has, then a held-out split that is not yet full."""
    for split in ("train", *_HELD_OUT_FRACTIONS):
        if any(pair.split == split for pair in cluster):
            return split
    for split, fraction in _HELD_OUT_FRACTIONS.items():
        target_count = fraction * total_count
        if counts[split] < target_count and counts[split] + len(cluster) <= 2 * target_count:
            return split
    return "train"


def find_leaks(clusters: list[list[Pair]]) -> list[tuple[Pair, Pair]]:
    """Return two pairs in different splits from each cluster that spans several splits."""
    leaks = []
    for first, *others in clusters:
        if second := next((pair for pair in others if pair.split != first.split), None):
            leaks.append((first, second))
    return leaks

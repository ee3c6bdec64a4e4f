"""Score one split under each of its conditions."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from styleflow.catalog.search import compute_ranks, find_nearest
from styleflow.data.pair import Pair
from styleflow.images.io import list_image_files
from styleflow.metadata.png import find_metadata
from styleflow.models.siglip import SIGLIP_MODEL_ID
from styleflow.scoring.compatibility import CompatibilityHead
from styleflow.text.categories import get_silhouette

from .conditions import Condition
from .metrics.columns import COLUMNS, CUTOFFS
from .metrics.features import FeatureCache
from .metrics.functional import compute_fid, compute_kid, compute_retrieval_scores
from .metrics.significance import bootstrap_mean, compare_baselines
from .schema import ConditionSummary, DatasetSummary, Estimate, ItemScores
from .splits import EvaluationSplit, describe_pairs

_MIN_FID_IMAGES = 10
_INCEPTION_FEATURE_COUNT = 2048  # with fewer images, FID's covariance matrices are singular


@dataclass
class ConditionScores:
    items: list[Pair]
    image_paths: list[str]
    item_scores: ItemScores = field(default_factory=dict)
    set_scores: dict[str, float] = field(default_factory=dict)  # FID and KID
    nearest_products: list[list[str]] = field(default_factory=list)  # paths, for each item


ScoresByCondition = dict[Condition, ConditionScores]
ScoredSplits = list[tuple[EvaluationSplit, ScoresByCondition]]


class SplitScorer:
    def __init__(
        self,
        split: EvaluationSplit,
        features: FeatureCache,
        fid_mode: str,
        metrics: Collection[str],
        head: CompatibilityHead,
    ) -> None:
        """`fid_mode` is the resolved --fid-reference. `metrics` may include "copying"."""
        self.split, self.features, self.metrics = split, features, metrics
        self.backbones = features.backbones
        self.targets = [pair.target for pair in split.items]
        self.products = [pair.target for pair in split.deduplicate_targets(split.items)]
        self.dataset_pairs = [pair for pair in split.data.pairs if pair.dataset == split.dataset]
        self.fid_reference = self._list_fid_reference(fid_mode) if self.backbones.inception else []
        train_pairs = [pair for pair in self.dataset_pairs if pair.split == "train"]
        train_pairs = split.deduplicate_targets(train_pairs) if "copying" in metrics else []
        self.train_targets = [pair.target for pair in train_pairs]
        siglip = self.backbones.siglip  # the head reads only the embeddings that it was trained on
        self.head = head if siglip and siglip.model_id == SIGLIP_MODEL_ID else None

    def score_conditions(self, root: Path) -> tuple[DatasetSummary, ScoresByCondition]:
        conditions = self.split.conditions
        images = {condition: self.split.find_images(root, condition) for condition in conditions}
        plain_paths = [path for key in conditions if key.kind == "plain" for path in images[key]]
        samples = {key: images.pop(key) for key in conditions if key.kind == "noise"}
        if len(self.products) > 1:
            indices = np.random.default_rng(0).integers(len(self.products), size=len(self.targets))
            images[Condition("random")] = [self.products[index] for index in indices]
        scores = {key: self._score_images(key, paths) for key, paths in images.items()}
        summary = DatasetSummary(
            items=len(self.split.items),
            items_key=self.split.hash_items(),
            catalogue=len(self.products),
            fid_reference=len(self.fid_reference),
            fid_reference_key=self.features.hash_images(self.fid_reference),
            image_formats=sorted(set(map(_describe_image_format, plain_paths))),
            training_overlap=[
                {"id": pair.id, "origin": f"{Path(pair.source).name}, row {pair.row}"}
                for pair in self.split.training_overlap
            ],
            notes=self._list_caveats(scores) + self.split.describe_omissions(),
            verdict=compare_baselines({key: row.item_scores for key, row in scores.items()}),
            rows={key.label: self._summarize_scores(key, row) for key, row in scores.items()},
            diversity=self._compute_diversity(samples),
        )
        return summary, scores

    def _list_fid_reference(self, fid_mode: str) -> list[str]:
        if fid_mode == "split":
            return self.products
        if fid_mode == "targets":
            return [pair.target for pair in self.split.deduplicate_targets(self.dataset_pairs)]
        directory = Path(self.products[0]).parent
        if directory.name == "img" and (directory.parent / "files").is_dir():  # benchmark layout
            return [str(directory / name) for name in list_image_files(directory)[0]]
        paths = (path for pair in self.dataset_pairs for path in (pair.seed, pair.target))
        return list(dict.fromkeys(paths))

    def _score_images(self, condition: Condition, paths: list[str]) -> ConditionScores:
        items, get_embeddings = self.split.get_items(condition), self.features.get_embeddings
        targets, result = [pair.target for pair in items], ConditionScores(items, paths)
        colour_offsets = get_embeddings("colour", paths) - get_embeddings("colour", targets)
        scores = {"colour_error": colour_offsets.norm(dim=1)}
        if self.backbones.alexnet and condition.kind != "random":
            scores["lpips"] = self.features.get_lpips(paths, targets)
        if self.backbones.clip and condition.level:
            texts = [condition.get_instruction(pair) for pair in items]
            text_embeddings = self.features.embed_texts(texts)
            scores["clip"] = (get_embeddings("clip", paths) * text_embeddings).sum(dim=1)
        if self.backbones.siglip:
            retrieval_scores, result.nearest_products = self._score_retrieval(items, paths)
            scores |= retrieval_scores
        if self.head and not _has_selected_image(paths):
            seeds = get_embeddings("garment", [pair.seed for pair in items])
            outputs = get_embeddings("garment", paths)
            scores["compatibility"] = (self.head.project(seeds) * self.head.project(outputs)).sum(1)
        if min(len(paths), len(self.fid_reference)) >= _MIN_FID_IMAGES:
            generated = get_embeddings("inception", paths)
            real = get_embeddings("inception", self.fid_reference)
            for name, compute_distance in (("fid", compute_fid), ("kid", compute_kid)):
                if name in self.metrics:
                    result.set_scores[name] = compute_distance(generated, real)
        result.item_scores = {name: values.double().numpy() for name, values in scores.items()}
        return result

    def _score_retrieval(
        self, items: list[Pair], paths: list[str]
    ) -> tuple[dict[str, torch.Tensor], list[list[str]]]:
        """Query the catalog with each image. Return the scores and its 3 nearest products."""
        queries = self.features.get_embeddings("siglip", paths)
        products = self.features.get_embeddings("siglip", self.products)
        get_digest = self.split.data.get_digest
        index_by_digest = {get_digest(path): index for index, path in enumerate(self.products)}
        target_indices = torch.tensor([index_by_digest[get_digest(pair.target)] for pair in items])
        ranks = compute_ranks(queries, products, target_indices)
        scores = compute_retrieval_scores(ranks) | {"rank": ranks}
        scores["similarity"] = (queries * products[target_indices]).sum(dim=1)
        nearest = find_nearest(queries, products, 3)[1].tolist()
        if any(pair.category for pair in items):
            scores["right_kind"] = self._score_silhouettes(items, queries)
        if self.train_targets:
            train_embeddings = self.features.get_embeddings("siglip", self.train_targets)
            scores["copying"] = find_nearest(queries, train_embeddings, 1)[0][:, 0]
        return scores, [[self.products[index] for index in indices] for indices in nearest]

    def _score_silhouettes(self, items: list[Pair], queries: torch.Tensor) -> torch.Tensor:
        """Match against the products that have a category. An item without one scores NaN."""
        catalog = self.split.deduplicate_targets([p for p in self.split.items if p.category])
        products = self.features.get_embeddings("siglip", [pair.target for pair in catalog])
        nearest = find_nearest(queries, products, 1)[1][:, 0].tolist()
        actual = np.array([get_silhouette(catalog[index].category) for index in nearest])
        expected = np.array([get_silhouette(pair.category) for pair in items])
        has_category = [bool(pair.category) for pair in items]
        return torch.from_numpy(np.where(has_category, actual == expected, np.nan))

    def _summarize_scores(self, condition: Condition, scores: ConditionScores) -> ConditionSummary:
        reported = {name: values for name, values in scores.item_scores.items() if name in COLUMNS}
        metrics = {name: Estimate(value=value) for name, value in scores.set_scores.items()}
        for name, values in reported.items():
            metrics[name] = bootstrap_mean(values[~np.isnan(values)])
        categories, by_category = np.array([pair.category for pair in scores.items]), {}
        for category in sorted(set(categories.tolist()) - {""}):
            mask = categories == category
            means = {name: float(values[mask].mean()) for name, values in reported.items()}
            by_category[category] = {"items": int(mask.sum()), **means}
        return ConditionSummary(
            kind=condition.kind,
            level=condition.level,
            items=len(scores.items),
            items_key=self.split.hash_items(condition),
            metrics=metrics,
            by_category=by_category,
        )

    def _compute_diversity(self, samples: dict[Condition, list[str]]) -> dict[str, object] | None:
        """One minus the mean pairwise SigLIP cosine similarity between the samples of an item."""
        if not samples or not self.backbones.siglip:
            return None
        per_sample = [self.features.get_embeddings("siglip", paths) for paths in samples.values()]
        embeddings = torch.stack(per_sample, dim=1)  # [item, sample, feature]
        first, second = torch.triu_indices(len(samples), len(samples), offset=1)
        distances = 1 - (embeddings[:, first] * embeddings[:, second]).sum(dim=2).mean(dim=1)
        level, estimate = next(iter(samples)).level, bootstrap_mean(distances.double().numpy())
        return {"level": level, "items": len(embeddings), "draws": len(samples), **estimate}

    def _list_caveats(self, scores: ScoresByCondition) -> list[str]:
        notes = [
            f"The cut-off of {cutoff} reaches the catalogue's size ({len(self.products)}), "
            f"so Recall@{cutoff} is 1 for any method."
            for cutoff in CUTOFFS
            if cutoff >= len(self.products) and self.backbones.siglip
        ]
        for count in sorted({min(len(s.items), len(self.fid_reference)) for s in scores.values()}):
            if 0 < count < _MIN_FID_IMAGES:
                notes.append(
                    f"FID and KID need {_MIN_FID_IMAGES} images, and omit rows of {count}."
                )
            elif 0 < count < _INCEPTION_FEATURE_COUNT and "fid" in self.metrics:
                notes.append(f"On {count} images FID is biased upwards. Compare only equal counts.")
        if self.head and any("compatibility" not in row.item_scores for row in scores.values()):
            notes.append("Compatibility omits images that it selected, which have best_of set.")
        uncategorized = [pair for pair in self.split.items if not pair.category]
        if self.backbones.siglip and 0 < len(uncategorized) < len(self.split.items):
            description = describe_pairs(uncategorized, "with no category")
            notes.append(f"Not scored for silhouette accuracy: {description}.")
        return notes


def _has_selected_image(paths: list[str]) -> bool:
    return any(metadata and metadata.best_of for metadata in map(find_metadata, paths))


def _describe_image_format(path: str) -> str:
    with Image.open(path) as image:  # reads only the header
        return f"{image.format} {image.width}x{image.height}"

"""The structure of results.json. Every key is part of the stored format.

Keys marked NotRequired, apart from `interval`, are absent from the files of the first release.
"""

from typing import NotRequired, TypedDict

import numpy as np

from styleflow.text.instructions import DetailLevel

from .config import Metric

ItemScores = dict[str, np.ndarray]  # metric name -> scores [item_count]; NaN where undefined


class Estimate(TypedDict):
    value: float
    interval: NotRequired[list[float]]  # 95% confidence interval; FID and KID have none


class ConditionSummary(TypedDict):
    kind: str
    level: DetailLevel | None
    items: NotRequired[int]  # fewer than the dataset's if some pairs lack this level
    items_key: NotRequired[str]
    metrics: dict[str, Estimate]
    by_category: dict[str, dict[str, float]]


class BaselineComparison(TypedDict):
    against: str  # the baseline condition's kind
    level: DetailLevel | None
    outcome: str
    text: str
    tests: dict[str, dict[str, float]]  # metric -> "ours" and "theirs" (means), and "p"


class DatasetSummary(TypedDict):
    items: int  # a count, as are `catalogue` and `fid_reference`
    items_key: str  # digest of the items' images
    catalogue: int
    fid_reference: int
    fid_reference_key: NotRequired[str]  # digest of the reference images
    image_formats: NotRequired[list[str]]  # of the generated images, such as "JPEG 224x224"
    training_overlap: NotRequired[list[dict[str, str]]]  # the "id" and "origin" of each pair
    notes: list[str]
    verdict: list[BaselineComparison]
    rows: dict[str, ConditionSummary]  # by condition label
    diversity: dict[str, object] | None


class Results(TypedDict):
    name: str
    pictures: str  # the image directory: absolute, or relative to results.json
    generator: dict[str, object] | None
    metrics: tuple[Metric, ...]
    protocol: dict[str, object]  # see protocol.py
    weights: dict[str, str]  # backbone -> the name of its weights
    weight_digests: NotRequired[dict[str, str]]
    compatibility_digest: NotRequired[str]  # of the score file
    device: NotRequired[str]  # the type of device that ran the backbones
    versions: dict[str, str]
    not_computed: dict[str, str]
    datasets: dict[str, DatasetSummary]

"""Measure whether an output suits its own seed, when its instruction names only a category."""

from pathlib import Path

import tyro

from styleflow import StyleFlow
from styleflow.data.dataset import load_pairs
from styleflow.scoring.compatibility import get_packaged_head

from .train_compatibility import report_pairs


def measure_seed_auc(data: Path, /, model: str = "mini", split: str = "test") -> None:
    pairs, pipeline = load_pairs([data]).get_split(split), StyleFlow.load(model)
    outputs = pipeline.generate([pair.seed for pair in pairs], [pair.low for pair in pairs])
    report_pairs(get_packaged_head(), pairs, outputs)


if __name__ == "__main__":
    tyro.cli(measure_seed_auc, description=__doc__)

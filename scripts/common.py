"""The evaluation's requests and metrics, for scripts that keep their images in memory."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from evaluation.conditions import Condition
from evaluation.config import EvaluationConfig
from evaluation.generation import Batch, create_requests
from evaluation.run import score_images
from evaluation.splits import EvaluationSplit, select_splits
from styleflow.config.options import SamplingOptions
from styleflow.data.dataset import load_pairs
from styleflow.generator import GenerationRequest
from styleflow.images.output import save_image
from styleflow.pipeline import StyleFlow

HIGH_DETAIL = Condition("plain", "high")


def load_requests(
    pipeline: StyleFlow, data_path: str, split_name: str
) -> tuple[EvaluationSplit, list[GenerationRequest]]:
    """Return a single dataset's split, and a request per item at the model's default size."""
    [split] = select_splits(load_pairs([data_path]), split_name)
    sampling = SamplingOptions(size=pipeline.config.default_size)
    config = EvaluationConfig(data=(), output=Path(), sampling=sampling)
    return split, create_requests(pipeline, config, Batch(split, HIGH_DETAIL, 0, split.items))


def compute_psnr(actual: Sequence[Image.Image], expected: Sequence[Image.Image]) -> float:
    """Return the mean per-image PSNR in dB."""
    errors = np.square(np.array(actual, float) - np.array(expected, float)).mean(axis=(1, 2, 3))
    return float(np.mean(10 * np.log10(255**2 / errors)))


def compute_mrr(split: EvaluationSplit, images: Sequence[Image.Image]) -> float:
    """Return the evaluation's MRR@50 for one image per item, saved losslessly."""
    with tempfile.TemporaryDirectory() as directory:
        config = EvaluationConfig((), Path(directory), metrics=("catalog",), extras=())
        for pair, image in zip(split.items, images, strict=True):
            path = split.get_image_path(config.output, HIGH_DETAIL, pair)
            save_image(image, path.with_suffix(".png"))
        results = score_images(config, [(split, [HIGH_DETAIL])], generator_settings=None)
    return results["datasets"][split.dataset]["rows"]["high"]["metrics"]["mrr@50"]["value"]

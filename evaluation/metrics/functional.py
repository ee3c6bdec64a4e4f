"""FID, KID and retrieval metrics, from precomputed features."""

import torch
from torch import Tensor, nn
lazy from torchmetrics.image import FrechetInceptionDistance, KernelInceptionDistance

from .columns import CUTOFFS

KID_SUBSET_COUNT, KID_MAX_SUBSET_SIZE = 100, 100


class _PrecomputedFeatures(nn.Identity):
    num_features = 2048  # torchmetrics reads this attribute of a custom feature extractor


def compute_fid(generated: Tensor, real: Tensor) -> float:
    metric = FrechetInceptionDistance(_PrecomputedFeatures())
    metric.update(real, real=True)
    metric.update(generated, real=False)
    return float(metric.compute())


def compute_kid(generated: Tensor, real: Tensor) -> float:
    subset_size = min(KID_MAX_SUBSET_SIZE, len(generated) // 2, len(real) // 2)
    metric = KernelInceptionDistance(
        _PrecomputedFeatures(), subsets=KID_SUBSET_COUNT, subset_size=subset_size
    )
    metric.update(real, real=True)
    metric.update(generated, real=False)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # selects the subsets
        return float(metric.compute()[0])


def compute_retrieval_scores(ranks: Tensor) -> dict[str, Tensor]:
    """Per-query MRR, Recall and nDCG, from the 1-based rank of the only relevant product."""
    discounted_gain = 1 / (ranks + 1.0).log2()
    gains = {"mrr": 1 / ranks.double(), "recall": torch.ones(len(ranks)), "ndcg": discounted_gain}
    return {f"{name}@{k}": gain * (ranks <= k) for k in CUTOFFS for name, gain in gains.items()}

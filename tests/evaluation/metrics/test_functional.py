import math

import pytest
import torch

from evaluation.metrics.functional import compute_retrieval_scores
from styleflow.catalog.search import compute_ranks


def test_retrieval_scores_handle_ties_and_cutoffs():
    # Product k scores 1 - k/100 for every query, except that 2 and 3 are tied.
    products = torch.stack([1 - torch.arange(60.0) / 100, torch.zeros(60)], dim=1)
    products[3] = products[2]
    ranks = compute_ranks(torch.tensor([[1.0, 0]] * 5), products, torch.tensor([0, 2, 10, 49, 50]))
    assert ranks.tolist() == [1, 4, 11, 50, 51]
    scores = {name: values.tolist() for name, values in compute_retrieval_scores(ranks).items()}
    assert scores["mrr@50"] == pytest.approx([1, 1 / 4, 1 / 11, 1 / 50, 0])
    assert scores["recall@10"] == [1, 1, 0, 0, 0]
    assert scores["recall@50"] == [1, 1, 1, 1, 0]
    assert scores["ndcg@10"] == pytest.approx([1, 1 / math.log2(5), 0, 0, 0])


def test_random_queries_score_at_chance_level():
    generator = torch.Generator().manual_seed(0)
    products = torch.nn.functional.normalize(torch.randn(200, 16, generator=generator))
    query_indices, target_indices = torch.randint(200, (2, 20_000), generator=generator)
    ranks = compute_ranks(products[query_indices], products, target_indices)
    expected = sum(1 / rank for rank in range(1, 51)) / 200
    assert compute_retrieval_scores(ranks)["mrr@50"].mean() == pytest.approx(expected, abs=0.002)

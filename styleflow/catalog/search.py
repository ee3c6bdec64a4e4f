"""Rank [P, D] product embeddings by cosine similarity to [Q, D] queries. All are L2-normalized."""

import torch
from torch import Tensor

_MAX_SCORES_PER_CHUNK = 2**26  # 256 MB in fp32


def find_nearest(queries: Tensor, products: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the [Q, count] similarities and indices of the nearest products, best first."""
    count = min(count, len(products))
    scores = queries.new_empty(len(queries), count)
    indices = torch.empty(len(queries), count, dtype=torch.long)
    chunks = (split_queries(tensor, len(products)) for tensor in (queries, scores, indices))
    for query_chunk, score_chunk, index_chunk in zip(*chunks, strict=True):
        torch.topk(query_chunk @ products.T, count, out=(score_chunk, index_chunk))
    return scores, indices


def compute_ranks(queries: Tensor, products: Tensor, target_indices: Tensor) -> Tensor:
    """Return the 1-based rank of product `target_indices[i]` for query i; it loses every tie."""
    # Preallocated: small results allocated between large score matrices would fragment the heap.
    ranks = torch.empty(len(queries), dtype=torch.int32)
    chunks = (split_queries(tensor, len(products)) for tensor in (queries, target_indices, ranks))
    for query_chunk, target_chunk, rank_chunk in zip(*chunks, strict=True):
        scores = query_chunk @ products.T
        target_scores = scores.gather(1, target_chunk[:, None])
        rank_chunk[:] = (scores >= target_scores).sum(dim=1, dtype=torch.int32)
    return ranks


def split_queries(queries: Tensor, product_count: int) -> tuple[Tensor, ...]:
    return queries.split(max(1, _MAX_SCORES_PER_CHUNK // product_count))

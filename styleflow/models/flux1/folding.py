"""Fold T5's padding: replace each cluster of padding tokens with its mean.

FLUX.1 gives every text token the same position, so k equal tokens are exactly equivalent to one
token with log k added to its attention logit. T5's padding outputs form nearly equal clusters.
"""

import math

import torch
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from torch import Tensor
from torch.nn.functional import one_hot, pad

from ...config.adapter import Folding
from ..text_embeddings import MASKED_LOGIT, TextEmbeddings

_LENGTH_MULTIPLE = 8


def get_folded_length(prompt_length: int, padded_length: int, folding: Folding | None) -> int:
    if folding is None:
        return padded_length
    needed = math.ceil((prompt_length + folding.min_padding) / _LENGTH_MULTIPLE) * _LENGTH_MULTIPLE
    return min(padded_length, max(folding.total, needed))


def fold_padding(
    tokens: Tensor, prompt_length: int, pooled: Tensor, folding: Folding | None
) -> TextEmbeddings:
    """Fold one T5 output, [length, width], whose padding starts at index `prompt_length`."""
    tokens, pooled = tokens.cpu().float(), pooled.cpu().float()
    length = get_folded_length(prompt_length, len(tokens), folding)
    if length == len(tokens):
        return TextEmbeddings(tokens[None], torch.zeros(1, length), pooled[None])
    padding, cluster_count = tokens[prompt_length:].double(), length - prompt_length
    distances = squareform(torch.cdist(padding, padding).numpy(), checks=False)
    labels = hierarchy.fcluster(hierarchy.linkage(distances, "ward"), cluster_count, "maxclust")
    membership = one_hot(torch.from_numpy(labels).long() - 1, cluster_count).T.double()
    counts = membership.sum(dim=1)
    means = membership @ padding / counts.clamp(min=1)[:, None]
    folded = torch.cat([tokens[:prompt_length], means.float()])
    log_counts = pad(counts.log().clamp(min=MASKED_LOGIT).float(), (prompt_length, 0))
    return TextEmbeddings(folded[None], log_counts[None], pooled[None])


def get_attention_bias(log_counts: Tensor, image_token_count: int) -> Tensor:
    """Return the additive attention mask, [batch, 1, 1, text + image keys]."""
    return pad(log_counts, (0, image_token_count))[:, None, None]

"""A text encoder's output, in the form that every family's transformer takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

MASKED_LOGIT = -1e4  # masks an attention key, and is finite in fp16


@dataclass(frozen=True)
class TextEmbeddings:
    tokens: Tensor  # [batch, length, width]
    log_counts: Tensor  # [batch, length]: log of the number of tokens that each one represents
    pooled: Tensor  # [batch, pooled width]

    def to(self, device: torch.device) -> "TextEmbeddings":
        return TextEmbeddings(*(tensor.to(device) for tensor in vars(self).values()))


def stack_embeddings(texts: Sequence[TextEmbeddings]) -> TextEmbeddings:
    """Concatenate along the batch axis, padding the shorter rows with masked keys."""
    return TextEmbeddings(
        pad_sequence([row for text in texts for row in text.tokens], batch_first=True),
        pad_sequence([row for text in texts for row in text.log_counts], True, MASKED_LOGIT),
        torch.cat([text.pooled for text in texts]),
    )

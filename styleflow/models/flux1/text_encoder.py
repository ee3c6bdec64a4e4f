"""Encode instructions as T5 token embeddings and a pooled vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from tokenizers import Tokenizer

from ...config.adapter import AdapterConfig
from ...text.instructions import check_readable, check_token_count, format_prompt
from ..text_embeddings import TextEmbeddings
from .folding import fold_padding

if TYPE_CHECKING:  # CLIP imports torchvision, which Mini does not need
    from transformers import CLIPTextModel, CLIPTokenizer, T5EncoderModel

_CLIP_MAX_TOKENS = 77


def tokenize_instruction(tokenizer: Tokenizer, text: str, config: AdapterConfig) -> list[int]:
    """Return the formatted prompt's T5 token ids, with the end token and no padding."""
    check_readable(text)
    ids: list[int] = tokenizer.encode(format_prompt(text, config)).ids
    check_token_count(text, len(ids), config)
    return ids


@dataclass
class T5TextEncoder:
    tokenizer: Tokenizer
    t5: "T5EncoderModel"
    device: torch.device
    clip_tokenizer: "CLIPTokenizer | None" = None
    clip: "CLIPTextModel | None" = None
    """Without CLIP, the pooled vector is the mean of T5's outputs, excluding padding."""

    def __post_init__(self) -> None:
        self.modules = [module for module in (self.clip, self.t5) if module is not None]

    @torch.no_grad()
    def encode(self, texts: Sequence[str], config: AdapterConfig) -> list[TextEmbeddings]:
        rows = [tokenize_instruction(self.tokenizer, text, config) for text in texts]
        ids = torch.tensor([row + [0] * (config.text_length - len(row)) for row in rows])
        # No attention mask: FLUX was trained with T5 attending to its padding.
        outputs = self.t5(ids.to(self.device)).last_hidden_state
        if self.clip is None or self.clip_tokenizer is None:
            pooled = [out[: len(row)].mean(dim=0) for out, row in zip(outputs, rows, strict=True)]
        else:
            clip_ids = self.clip_tokenizer(
                [format_prompt(text, config) for text in texts],
                padding="max_length",
                max_length=_CLIP_MAX_TOKENS,
                truncation=True,
                return_tensors="pt",
            ).input_ids
            pooled = self.clip(clip_ids.to(self.device)).pooler_output
        return [
            fold_padding(output, len(row), vector, config.folding)
            for output, row, vector in zip(outputs, rows, pooled, strict=True)
        ]

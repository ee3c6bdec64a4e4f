"""Encode instructions as the concatenated hidden states of three Qwen3 layers."""

from collections.abc import Sequence

import torch
from tokenizers import Tokenizer
from torch import nn
from transformers import Qwen3Model

from ...config.adapter import AdapterConfig
from ...text.instructions import check_token_count, format_prompt
from ..text_embeddings import TextEmbeddings

OUTPUT_LAYERS = (9, 18, 27)  # 1-based
_CHAT_TEMPLATE = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
_PAD_TOKEN = "<|endoftext|>"


def tokenize_instruction(tokenizer: Tokenizer, text: str, config: AdapterConfig) -> list[int]:
    """Return the formatted prompt's token ids, in Qwen3's chat template and with no padding."""
    ids: list[int] = tokenizer.encode(_CHAT_TEMPLATE.format(format_prompt(text, config))).ids
    check_token_count(text, len(ids), config)
    return ids


class Qwen3TextEncoder:
    def __init__(self, tokenizer: Tokenizer, qwen: Qwen3Model, device: torch.device) -> None:
        qwen.norm = nn.Identity()  # `qwen` ends at the last output layer, which has no final norm
        self.tokenizer, self.qwen, self.device = tokenizer, qwen, device
        self.modules: list[nn.Module] = [qwen]

    @torch.no_grad()
    def encode(self, texts: Sequence[str], config: AdapterConfig) -> list[TextEmbeddings]:
        """Qwen3 masks the padding, but the transformer attends to it, so it is kept."""
        [pad_id] = self.tokenizer.encode(_PAD_TOKEN).ids
        ids = torch.full((len(texts), config.text_length), pad_id)
        mask = torch.zeros_like(ids)
        for index, text in enumerate(texts):
            row = tokenize_instruction(self.tokenizer, text, config)
            ids[index, : len(row)] = torch.tensor(row)
            mask[index, : len(row)] = 1
        output = self.qwen(
            ids.to(self.device), mask.to(self.device), output_hidden_states=True, use_cache=False
        )
        tokens = torch.cat([output.hidden_states[layer] for layer in OUTPUT_LAYERS], dim=-1)
        log_counts, pooled = torch.zeros(1, config.text_length), torch.zeros(1, 0)
        return [TextEmbeddings(row, log_counts, pooled) for row in tokens.cpu().float().split(1)]

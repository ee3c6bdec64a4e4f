"""Encode an instruction as ComfyUI's CONDITIONING.

The tokens stay unfolded, so that other nodes can edit or extend them, and any model can read
them. The adapter's hooks fold them when sampling starts.
"""

import functools
import weakref
from dataclasses import dataclass, field

import torch
from comfy.sd import CLIP
from node_helpers import conditioning_set_values
from torch import Tensor
from torch.nn.functional import pad

from ...styleflow.config.adapter import AdapterConfig, Folding
from ...styleflow.config.options import SamplingOptions, get_negative_config
from ...styleflow.config.spec import get_spec
from ...styleflow.models.flux1.folding import fold_padding
from ...styleflow.models.text_embeddings import TextEmbeddings
from ...styleflow.text.instructions import check_instruction, check_token_count, format_prompt
from ...styleflow.text.interpretation import Interpretation

Conditioning = list[list]  # entries of [token embeddings, dict of extras]

DEFAULT_NEGATIVE_KEY = "styleflow_default_negative"
_EXCLUSION_KEY = "styleflow_exclusion"
FOLDING_KEY = "styleflow_folding"
_T5_OUTPUT_KEY = "styleflow_t5_output"
T5_EOS_ID = 1
_QWEN_PAD_ID = 151643

_default_negatives: weakref.WeakKeyDictionary[CLIP, Conditioning] = weakref.WeakKeyDictionary()


@dataclass(eq=False)
class _T5Output:
    """The embeddings as Instruction Builder encoded them, with a cache of their foldings."""

    tokens: Tensor  # [1, length, width]
    pooled: Tensor  # [1, pooled width]
    prompt_length: int
    text: str
    _folded: dict[Folding, TextEmbeddings] = field(default_factory=dict)

    def fold(self, folding: Folding) -> TextEmbeddings:
        if folding not in self._folded:
            text = fold_padding(self.tokens[0], self.prompt_length, self.pooled[0], folding)
            self._folded[folding] = text
        return self._folded[folding]


def encode_instruction(clip: CLIP, text: str, config: AdapterConfig) -> Conditioning:
    """The extras include the encoded empty instruction, which is CFG's default negative."""
    conditioning = _encode_text(clip, text, config)
    if clip not in _default_negatives:
        _default_negatives[clip] = _encode_text(clip, "", config)
    negative = {DEFAULT_NEGATIVE_KEY: _default_negatives[clip]}
    return [[embeddings, extras | negative] for embeddings, extras in conditioning]


def encode_negative(clip: CLIP, text: str, config: AdapterConfig) -> Conditioning:
    return _encode_text(clip, text, get_negative_config(config))


def encode_interpretation(
    clip: CLIP, interpretation: Interpretation, config: AdapterConfig
) -> Conditioning:
    """What the instruction excludes is stored in the extras, for `add_exclusion`."""

    @functools.lru_cache(1)
    def encode_exclusion(negative: str) -> Conditioning:
        options = interpretation.update_options(SamplingOptions(negative=negative))
        return encode_negative(clip, options.negative, config)

    conditioning = encode_instruction(clip, interpretation.instruction, config)
    extras = {_EXCLUSION_KEY: encode_exclusion} if interpretation.negative else {}
    return conditioning_set_values(conditioning, extras)


def add_exclusion(positive: Conditioning, negative: Conditioning | None) -> Conditioning | None:
    """Return `negative` with what `positive` excludes: as one text, like the pipeline's."""
    if not (encode_exclusion := positive[0][1].get(_EXCLUSION_KEY)):
        return negative
    if negative and len(negative) == 1:
        t5_output = negative[0][1].get(_T5_OUTPUT_KEY)
        if t5_output and t5_output.tokens is negative[0][0]:  # no other node has changed it
            return list(encode_exclusion(t5_output.text))
    return [*encode_exclusion(""), *(negative or [])]


def tokenize_instruction(clip: CLIP, text: str, config: AdapterConfig) -> tuple[dict, int]:
    """Return ComfyUI's tokens, and their count without padding."""
    check_instruction(text, config)
    # ComfyUI would parse "embedding:x" as a file name, and parentheses as token weights.
    prompt = format_prompt(text, config).replace("embedding:", "embedding :")
    if hasattr(clip.tokenizer, "t5xxl"):
        options = {"t5xxl_min_length": config.text_length}
        tokens = clip.tokenize(prompt, disable_weights=True, tokenizer_options=options)
        token_count = count_prompt_tokens(tokens["t5xxl"])
    else:  # Qwen3's tokenizer never parses weights
        tokens = clip.tokenize(prompt)
        token_count = sum(
            token != _QWEN_PAD_ID for token, *_ in tokens[clip.tokenizer.clip_name][0]
        )
    check_token_count(text, token_count, config)
    return tokens, token_count


def count_prompt_tokens(token_weight_pairs: list[list[tuple]]) -> int:
    """Count T5's tokens up to the last EOS. A textual inversion's token is a tensor, not an id."""
    is_eos = [isinstance(token, int) and token == T5_EOS_ID for token, *_ in token_weight_pairs[0]]
    return len(is_eos) - is_eos[::-1].index(True)


def fold_tokens(tokens: Tensor, extras: dict) -> tuple[Tensor, Tensor] | None:
    """Return (tokens, log counts) with T5's padding folded, and appended tokens, such as Redux's.

    Return None if there is nothing to fold, or if another node has changed T5's tokens.
    """
    t5_output, folding = extras.get(_T5_OUTPUT_KEY), extras.get(FOLDING_KEY)
    if t5_output is None or folding is None:
        return None
    t5_length = t5_output.tokens.shape[1]
    if not torch.equal(tokens[:, :t5_length], t5_output.tokens.to(tokens)):
        return None
    text, appended = t5_output.fold(folding), tokens[:, t5_length:]
    folded = torch.cat([text.tokens.to(tokens), appended], dim=1)
    return folded, pad(text.log_counts, (0, appended.shape[1]))


def _encode_text(clip: CLIP, text: str, config: AdapterConfig) -> Conditioning:
    tokens, prompt_length = tokenize_instruction(clip, text, config)
    defaults = {FOLDING_KEY: config.folding, "guidance": config.guidance}
    conditioning = clip.encode_from_tokens_scheduled(tokens, add_dict=defaults)
    if not get_spec(config).supports_folding:
        return conditioning
    for embeddings, extras in conditioning:
        extras[_T5_OUTPUT_KEY] = _T5Output(embeddings, extras["pooled_output"], prompt_length, text)
    return conditioning

"""A FLUX.2 klein directory in miniature, with random weights."""

import json

import safetensors.torch
import tokenizers
import torch
import transformers
from diffusers import (
    AutoencoderKLFlux2,
    FlowMatchEulerDiscreteScheduler,
    Flux2KleinPipeline,
    Flux2Transformer2DModel,
)

from benchmarks.comfyui import find_comfyui

TEXT_WIDTH = 32
TRANSFORMER_CONFIG = {
    "num_layers": 1,
    "num_single_layers": 1,
    "num_attention_heads": 1,
    "joint_attention_dim": 3 * TEXT_WIDTH,
    "guidance_embeds": False,
}
QWEN_CONFIG = {
    "hidden_size": TEXT_WIDTH,
    "intermediate_size": 32,
    "num_hidden_layers": 28,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
}
TRAIN_FLAGS = [
    *"--resolution 80 --aspects 0.67 --precision fp32 --rank 4 --steps 4 --batch-size 2".split(),
    *"--warmup-steps 0 --learning-rate 2e-2 --save-every 2 --sample-steps 2".split(),
]
# Qwen3's template for one user message with enable_thinking=False.
_CHAT_TEMPLATE = (
    "<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n"
    "<|im_start|>assistant\n<think>\n\n</think>{{ '\\n\\n' }}"
)
_ORIGINAL_NAMES = {
    "x_embedder": "img_in",
    "context_embedder": "txt_in",
    "time_guidance_embed.timestep_embedder.linear_1": "time_in.in_layer",
    "time_guidance_embed.timestep_embedder.linear_2": "time_in.out_layer",
    "_img.linear": "_img.lin",
    "_txt.linear": "_txt.lin",
    "modulation.linear": "modulation.lin",
    "norm_out.linear": "final_layer.adaLN_modulation.1",
    "proj_out": "final_layer.linear",
    "single_transformer_blocks.0.attn.to_qkv_mlp_proj": "single_blocks.0.linear1",
    "single_transformer_blocks.0.attn.to_out": "single_blocks.0.linear2",
    "single_transformer_blocks.0.attn.norm_q.weight": "single_blocks.0.norm.query_norm.scale",
    "single_transformer_blocks.0.attn.norm_k.weight": "single_blocks.0.norm.key_norm.scale",
    "transformer_blocks": "double_blocks",
    "attn.to_out.0": "img_attn.proj",
    "attn.to_add_out": "txt_attn.proj",
    "attn.norm_q.weight": "img_attn.norm.query_norm.scale",
    "attn.norm_k.weight": "img_attn.norm.key_norm.scale",
    "attn.norm_added_q.weight": "txt_attn.norm.query_norm.scale",
    "attn.norm_added_k.weight": "txt_attn.norm.key_norm.scale",
    "ff.linear_in": "img_mlp.0",
    "ff.linear_out": "img_mlp.2",
    "ff_context.linear_in": "txt_mlp.0",
    "ff_context.linear_out": "txt_mlp.2",
}


def build_klein(directory):
    """Save klein base. `set_distilled` makes a distilled copy of it."""
    torch.manual_seed(0)
    vae = AutoencoderKLFlux2(block_out_channels=(32,) * 4, layers_per_block=1)
    vae.bn.running_mean.normal_(0, 0.2)
    vae.bn.running_var.uniform_(0.2, 0.5)
    rope = {"rope_type": "default", "rope_theta": 1e6}
    qwen = transformers.Qwen3ForCausalLM(
        transformers.Qwen3Config(**QWEN_CONFIG, rope_parameters=rope, tie_word_embeddings=True)
    )
    # Large weights, so that the instruction also changes the padding's hidden states.
    for name, weight in qwen.named_parameters():
        if name.endswith(("embed_tokens.weight", "v_proj.weight", "o_proj.weight")):
            weight.data.normal_(0, 0.1)
    scheduler = FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True)
    transformer = Flux2Transformer2DModel(**TRANSFORMER_CONFIG)
    # Peaked attention, so that a few reference tokens are not averaged away among 512 of text.
    for name, weight in transformer.named_parameters():
        if name.endswith(("norm_q.weight", "to_v.weight", "to_out.0.weight")):
            weight.data *= 2
    pipeline = Flux2KleinPipeline(scheduler, vae, qwen, _create_tokenizer(), transformer)
    pipeline.save_pretrained(directory)
    return directory


def set_distilled(directory):
    path = directory / "model_index.json"
    index = json.loads(path.read_bytes()) | {"is_distilled": True}
    path.write_text(json.dumps(index), encoding="utf-8")
    return directory


def _create_tokenizer():
    """ComfyUI's if it has one, so that the nodes get equal token ids. Otherwise bytes."""
    comfyui_directory = find_comfyui()
    source = comfyui_directory and comfyui_directory / "comfy/text_encoders/qwen25_tokenizer"
    if source and source.is_dir():
        tokenizer = transformers.Qwen2Tokenizer.from_pretrained(source)
    else:
        alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
        vocabulary = {token: index for index, token in enumerate(alphabet)}
        tokenizer = transformers.Qwen2Tokenizer(vocab=vocabulary, merges=[])
        tokenizer.add_tokens(["<|im_start|>", "<|im_end|>", "<think>", "</think>"])
    tokenizer.chat_template = _CHAT_TEMPLATE
    return tokenizer


def get_original_weights(directory):
    """The transformer's weights in Black Forest Labs' single-file layout."""
    [path] = (directory / "transformer").glob("*.safetensors")
    weights = safetensors.torch.load_file(path)
    for stream, pattern in (("img", "to_{}"), ("txt", "add_{}_proj")):
        keys = [f"transformer_blocks.0.attn.{pattern.format(part)}.weight" for part in "qkv"]
        qkv = torch.cat([weights.pop(key) for key in keys])
        weights[f"double_blocks.0.{stream}_attn.qkv.weight"] = qkv
    scale, shift = weights["norm_out.linear.weight"].chunk(2)
    weights["norm_out.linear.weight"] = torch.cat([shift, scale])
    for old, new in _ORIGINAL_NAMES.items():
        weights = {key.replace(old, new): weight for key, weight in weights.items()}
    return weights

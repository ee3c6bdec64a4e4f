"""Rebuild the tiny FLUX, klein and SigLIP that the fixtures were made with.

Changing a shape or a weight here invalidates the fixtures. The weights come from NumPy's
`RandomState`, whose stream is frozen, so they do not depend on torch's initialisers.
"""

import json
import re
import shutil
import string
import zlib

import huggingface_hub
import numpy as np
import tokenizers
import torch
import transformers
from diffusers import (
    AutoencoderKL,
    AutoencoderKLFlux2,
    Flux2Transformer2DModel,
    FluxTransformer2DModel,
)

TEXT_WIDTH = 32


def fill_weights(model):
    """Scale by fan-in, so that every input of the model has a visible effect on its output."""
    for key, parameter in sorted(model.named_parameters()):
        name = key.removeprefix("text_model.").removeprefix("vision_model.")
        values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(parameter.shape)
        if parameter.ndim > 1:
            values /= np.sqrt(parameter[0].numel())
        elif name.endswith("bias"):
            values *= 0.1
        else:  # the gain of a normalisation layer
            values = 1 + 0.1 * values
        # Sharp attention, and T5 outputs that vary with position, make images depend on folding.
        if re.search(r"attn\.norm_(added_)?[qk]\.weight", name):
            values *= 2.5
        elif "relative_attention_bias" in name:
            values *= 8
        elif "SelfAttention.q" in name:
            values *= 0.25  # T5 does not scale its logits
        parameter.data.copy_(torch.from_numpy(values))
    return model


def save_tiny_flux(directory):
    transformer = FluxTransformer2DModel(
        num_layers=1,
        num_single_layers=1,
        num_attention_heads=1,
        joint_attention_dim=TEXT_WIDTH,
        pooled_projection_dim=TEXT_WIDTH,
        guidance_embeds=True,
    )
    vae = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(32,) * 4,
        layers_per_block=1,
        latent_channels=16,
        scaling_factor=0.3611,
        shift_factor=0.1159,
    )
    clip_config = transformers.CLIPTextConfig(
        num_hidden_layers=2,
        num_attention_heads=2,
        hidden_size=TEXT_WIDTH,
        intermediate_size=32,
        projection_dim=TEXT_WIDTH,
    )
    t5_config = transformers.T5Config(
        d_model=TEXT_WIDTH,
        d_kv=16,
        d_ff=32,
        num_layers=1,
        num_heads=2,
        feed_forward_proj="gated-gelu",
    )
    components = {
        "transformer": transformer,
        "vae": vae,
        "text_encoder": transformers.CLIPTextModel(clip_config),
        "text_encoder_2": transformers.T5EncoderModel(t5_config),
    }
    for name, model in components.items():
        fill_weights(model).save_pretrained(directory / name)
    save_tokenizers(directory)
    return directory


def save_tokenizers(directory):
    """T5's real tokenizer, and a character-level one for CLIP."""
    (directory / "tokenizer_2").mkdir()
    t5_tokenizer = huggingface_hub.try_to_load_from_cache(
        "google/flan-t5-small", "tokenizer.json"
    ) or huggingface_hub.hf_hub_download("google/flan-t5-small", "tokenizer.json")
    shutil.copyfile(t5_tokenizer, directory / "tokenizer_2" / "tokenizer.json")

    (directory / "tokenizer").mkdir()
    characters = string.ascii_lowercase + ",.-()"
    tokens = [character + suffix for character in characters for suffix in ("", "</w>")]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    vocabulary |= {"<|startoftext|>": 49406, "<|endoftext|>": 49407}
    (directory / "tokenizer" / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
    (directory / "tokenizer" / "merges.txt").write_text("#version: 0.2\n", encoding="utf-8")


def save_tiny_klein(directory):
    """klein base, with a byte-level tokenizer."""
    transformer = Flux2Transformer2DModel(
        num_layers=1,
        num_single_layers=1,
        num_attention_heads=1,
        joint_attention_dim=3 * TEXT_WIDTH,
        guidance_embeds=False,
    )
    qwen_config = transformers.Qwen3Config(
        vocab_size=300,
        hidden_size=TEXT_WIDTH,
        intermediate_size=8,
        num_hidden_layers=28,
        num_attention_heads=1,
        num_key_value_heads=1,
        head_dim=8,
        tie_word_embeddings=True,
    )
    components = {
        "transformer": transformer,
        "vae": AutoencoderKLFlux2(block_out_channels=(32,) * 4, layers_per_block=1),
        "text_encoder": transformers.Qwen3ForCausalLM(qwen_config),
    }
    for name, model in components.items():
        fill_weights(model).save_pretrained(directory / name)
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {token: index for index, token in enumerate(alphabet)}
    tokenizer = transformers.Qwen2Tokenizer(vocab=vocabulary, merges=[])
    tokenizer.chat_template = "user\n{{ messages[0].content }}\nassistant\n"
    tokenizer.save_pretrained(directory / "tokenizer")
    index = {"_class_name": "Flux2KleinPipeline", "is_distilled": False}
    (directory / "model_index.json").write_text(json.dumps(index), encoding="utf-8")
    return directory


def save_tiny_siglip(directory):
    config = transformers.SiglipVisionConfig(
        num_hidden_layers=1,
        num_attention_heads=2,
        hidden_size=32,
        intermediate_size=32,
        image_size=32,
        patch_size=8,
    )
    fill_weights(transformers.SiglipVisionModel(config)).save_pretrained(directory)
    return directory

"""What FLUX.1 and Mini share: diffusers' FLUX transformer, T5 text and a concatenated seed."""

from collections.abc import Callable

import torch
from diffusers import FluxTransformer2DModel
from torch import Tensor, nn

from ...adapter.lora import SeededInput
from ...config.adapter import AdapterConfig
from ...config.spec import apply_base_defaults
from ..base import Conditioning, ModelFamily, Transformer
from .folding import get_attention_bias
from .modulation import FluxModulationCache
from .packing import get_image_ids, pack_latents, unpack_latents
from .text_encoder import tokenize_instruction


class FluxArchitecture(ModelFamily):
    @property
    def embeds_guidance(self) -> bool:
        return bool(self.transformer_config.get("guidance_embeds"))

    def resolve_config(self, config: AdapterConfig) -> AdapterConfig:
        return apply_base_defaults(config, self.embeds_guidance)

    def count_tokens(self, instruction: str, config: AdapterConfig) -> int:
        return len(tokenize_instruction(self.tokenizer, instruction, config))

    def create_transformer(self) -> Transformer:
        transformer = FluxTransformer2DModel.from_config(self.transformer_config)
        # Zero the modulation and output layers, so that every block starts as the identity.
        for name, layer in transformer.named_modules():
            if name == "proj_out" or name.endswith(".linear") and "norm" in name:
                nn.init.zeros_(layer.weight)
                nn.init.zeros_(layer.bias)
        return transformer

    def add_seed_layers(self, transformer: Transformer, weights: Tensor | None = None) -> None:
        layer = transformer.x_embedder
        if weights is None:
            weights = torch.zeros(layer.out_features, layer.in_features, device=layer.weight.device)
        transformer.x_embedder = SeededInput(layer, weights)

    def cache_modulation(self, transformer: Transformer) -> FluxModulationCache:
        return FluxModulationCache(transformer, self.embeds_guidance)

    def predict_velocity(
        self, transformer: Callable, latents: Tensor, sigmas: Tensor, conditioning: Conditioning
    ) -> Tensor:
        device, batch_size, text = latents.device, len(latents), conditioning.text
        seeds = [seed.to(latents) for seed in conditioning.seeds]
        tokens = pack_latents(torch.cat([latents, *seeds], dim=1))
        image_ids = get_image_ids(latents, conditioning.grid_offset)
        token_count, kept_indices = len(image_ids), None
        if conditioning.token_weights is None:
            bias = get_attention_bias(text.log_counts, token_count)
        else:
            token_weights = conditioning.token_weights.flatten()
            [kept_indices] = token_weights.nonzero(as_tuple=True)
            tokens = tokens.index_select(1, kept_indices.to(device))
            image_ids = image_ids[kept_indices]
            bias = get_attention_bias(text.log_counts, len(kept_indices))
            bias[..., -len(kept_indices) :] = token_weights[kept_indices].log()
        guidance = None
        if self.embeds_guidance and conditioning.guidance is not None:
            guidance = torch.full((batch_size,), conditioning.guidance, device=device)
        [output] = transformer(
            hidden_states=tokens,
            encoder_hidden_states=text.tokens.to(latents),
            pooled_projections=text.pooled.to(latents),
            timestep=sigmas.to(device).expand(batch_size),
            guidance=guidance,
            img_ids=image_ids.to(device),
            txt_ids=torch.zeros(text.tokens.shape[1], 3, device=device),
            # Any mask disables flash attention, so omit an all-zero one.
            joint_attention_kwargs={"attention_mask": bias.to(latents)} if bias.any() else None,
            return_dict=False,
        )
        velocity = output.float()
        if kept_indices is not None:
            zeros = velocity.new_zeros(batch_size, token_count, velocity.shape[-1])
            velocity = zeros.index_copy_(1, kept_indices.to(device), velocity)
        return unpack_latents(velocity, latents.shape[-2])

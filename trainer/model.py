"""Set up the transformer for training, and export its trained weights as an adapter."""

import contextlib
import dataclasses
import functools

import peft
import psutil
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from styleflow.adapter.lora import NOISE_LAYER, SEED_WEIGHT, get_layer_shapes, merge_lora
from styleflow.adapter.weights import INPUT_LAYER, Adapter
from styleflow.config.adapter import AdapterConfig
from styleflow.errors import StyleFlowError
from styleflow.models.base import ModelFamily, Transformer
from styleflow.runtime.devices import get_free_bytes
from styleflow.runtime.quantization import quantize_blocks

from .data.cache import EncodingCache, TextStatistics
from .plan import TrainingPlan

_ACTIVATIONS_PER_CHANNEL = 60  # values that autograd saves per token and block, with a margin


def add_adapter_layers(family: ModelFamily, transformer: Transformer, rank: int) -> None:
    """Freeze the base, then add fp32 seed layers and a LoRA, which initially have no effect."""
    family.add_seed_layers(transformer.requires_grad_(False))
    suffixes = NOISE_LAYER, *family.spec.lora_targets
    targets = [name for name in get_layer_shapes(transformer) if name.endswith(suffixes)]
    config = peft.LoraConfig(
        r=rank, lora_alpha=rank, target_modules=targets, init_lora_weights="gaussian"
    )
    peft.inject_adapter_in_model(config, transformer)
    if family.spec.has_seed_columns:
        transformer.get_parameter(SEED_WEIGHT).requires_grad_(True)
    for parameter in get_trainable_parameters(transformer).values():
        parameter.data = parameter.data.float()


def get_trainable_parameters(transformer: nn.Module) -> dict[str, nn.Parameter]:
    return {name: p for name, p in transformer.named_parameters() if p.requires_grad}


def build_adapter(weights: dict[str, Tensor], config: AdapterConfig) -> Adapter:
    """Convert the parameters of `add_adapter_layers` to an Adapter that shares their storage."""
    adapter = Adapter(config, seed_columns=weights.get(SEED_WEIGHT))
    for name, down in weights.items():
        module, separator, _ = name.partition(".lora_A.")
        if separator:
            up = weights[name.replace(".lora_A.", ".lora_B.")]
            adapter.lora[INPUT_LAYER if module == NOISE_LAYER else module] = down, up
    return adapter


class TrainableModel:
    def __init__(self, plan: TrainingPlan, device: torch.device, cache: EncodingCache) -> None:
        self.plan, recipe, family, dtype = plan, plan.recipe, plan.family, plan.base_dtype
        self._text_statistics: dict[str, tuple[Tensor, Tensor]] = {}  # layer name -> (std, mean)
        torch.manual_seed(recipe.random_seed)
        is_new = recipe.model == "new"
        self.transformer = family.create_transformer() if is_new else family.load_transformer(dtype)
        if recipe.quantize != "no":
            quantize_blocks(self.transformer, recipe.quantize, device, dtype)
        if plan.trains_adapter:
            add_adapter_layers(family, self.transformer, recipe.rank)
            self._load_initial_adapter(plan.initial_adapter)
        else:
            if plan.uses_seeds:
                self._merge_initial_adapter(plan.initial_adapter)
            self._standardize_text_inputs(cache.text_statistics, device)
        is_auto = recipe.checkpointing == "auto"
        if recipe.checkpointing == "always" or (is_auto and self._exceeds_memory(device, dtype)):
            self.transformer.enable_gradient_checkpointing()
        if recipe.compile:
            self.transformer.compile_repeated_blocks(dynamic=True)

    def select_attention_backend(self) -> contextlib.AbstractContextManager[None]:
        """Use the math backend for bf16 on a CPU, where its backward pass is 3 times faster.

        It stores the full attention matrix, so it suits only a base small enough to embed.
        Gradient checkpointing would recompute attention outside this context.
        """
        plan, model = self.plan, self.transformer
        is_cpu_bf16 = plan.uses_mixed_precision and model.device.type == "cpu"
        if not is_cpu_bf16 or not plan.family.spec.embeds_base or model.is_gradient_checkpointing:
            return contextlib.nullcontext()
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)  # also applies to the CPU
        return sdpa_kernel(SDPBackend.MATH)

    def export_adapter(self, weights: dict[str, Tensor]) -> Adapter:
        if self.plan.trains_adapter:
            adapter = build_adapter(weights, self.plan.config)
            return dataclasses.replace(adapter, base_weights=self.plan.family.base_weights)
        weights = {key.replace(NOISE_LAYER, INPUT_LAYER): value for key, value in weights.items()}
        seed_columns = weights.pop(SEED_WEIGHT, None)
        for layer, (std, mean) in self._text_statistics.items():
            # Round to the file's fp16 first, so that the bias matches the stored weight.
            weights[f"{layer}.weight"] = weight = (weights[f"{layer}.weight"] / std).half().float()
            weights[f"{layer}.bias"] = weights[f"{layer}.bias"] - weight @ mean
        return Adapter(self.plan.config, seed_columns=seed_columns, base_weights=weights)

    def _merge_initial_adapter(self, initial: Adapter | None) -> None:
        if initial:
            merge_lora(self.transformer, initial, strength=1, dtype=torch.float32)
        self.plan.family.add_seed_layers(
            self.transformer, initial.seed_columns if initial else None
        )

    @torch.no_grad()
    def _load_initial_adapter(self, initial: Adapter | None) -> None:
        if initial is None:
            return
        lora = build_adapter(dict(get_trainable_parameters(self.transformer)), initial.config).lora
        if unsupported := initial.lora.keys() - lora.keys():
            raise StyleFlowError(
                f"{initial.name} adapts the unsupported layer {min(unsupported)}. Omit --adapter."
            )
        if initial.seed_columns is not None:
            self.transformer.get_parameter(SEED_WEIGHT).copy_(initial.seed_columns)
        for module, (initial_down, initial_up) in initial.lora.items():
            (down, up), rank = lora[module], len(initial_down)
            down[:rank], up[:, :rank] = initial_down, initial_up

    @torch.no_grad()
    def _standardize_text_inputs(self, stats: TextStatistics, device: torch.device) -> None:
        """Text channels differ widely in scale. `export_adapter` merges this into the weights."""
        for name, input_name in self.plan.family.spec.text_input_layers.items():
            std, mean = stats[input_name]
            std = std.clamp(min=1e-3)
            self._text_statistics[name] = std, mean
            layer = self.transformer.get_submodule(name)
            if self.plan.recipe.model != "new":  # keep a pretrained layer's output unchanged
                layer.bias += layer.weight @ mean
                layer.weight *= std
            hook = functools.partial(_standardize_input, std.to(device), mean.to(device))
            layer.register_forward_pre_hook(hook)

    def _exceeds_memory(self, device: torch.device, dtype: torch.dtype) -> bool:
        plan, family = self.plan, self.plan.family
        size = plan.config.default_size
        token_count = family.spec.count_image_tokens(size)
        if not family.spec.has_seed_columns:
            token_count += family.spec.count_image_tokens(plan.config.get_seed_size(size))
        token_count += max(map(plan.get_folded_length, plan.token_counts))
        values_per_token = family.block_count * family.hidden_size * _ACTIVATIONS_PER_CHANNEL
        activation_bytes = plan.micro_batch_size * token_count * values_per_token * dtype.itemsize
        if device.type == "cpu":
            return activation_bytes >= psutil.virtual_memory().available
        weight_bytes = sum(p.nbytes for p in self.transformer.parameters() if p.is_cpu)
        return activation_bytes + weight_bytes >= get_free_bytes(device)


def _standardize_input(std: Tensor, mean: Tensor, _: nn.Module, args: tuple[Tensor]) -> Tensor:
    return (args[0] - mean) / std

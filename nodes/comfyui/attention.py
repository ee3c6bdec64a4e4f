"""Select an attention backend that applies an additive bias."""

from collections.abc import Callable
from dataclasses import dataclass

from comfy.ldm.modules.attention import attention_pytorch
from torch import Tensor

# Sage and flash attention drop or reject a float mask, and xformers expands it for every query.
_BIAS_BACKEND_NAMES = ("attention_basic", "attention_split", "attention_sub_quad")


@dataclass
class BiasAttentionOverride:
    """An `optimized_attention_override`. It replaces other nodes' overrides, such as sage's."""

    was_called: bool = False

    def __call__(
        self, backend: Callable[..., Tensor], query: Tensor, *args: object, **kwargs: object
    ) -> Tensor:
        self.was_called = True
        # ComfyUI's default on a CPU adds the bias in a separate pass, which PyTorch's kernel fuses.
        is_cpu_default = query.is_cpu and backend.__name__ == "attention_sub_quad"
        if is_cpu_default or backend.__name__ not in _BIAS_BACKEND_NAMES:
            backend = attention_pytorch
        return backend(query, *args, **kwargs)

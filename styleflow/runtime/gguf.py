"""Linear layers with GGUF-quantized weights that can be offloaded and trained through."""

from diffusers.quantizers.gguf.utils import GGUFLinear, GGUFParameter, dequantize_gguf_tensor
from torch import Tensor, nn
from torch.nn import functional


class GgufLinear(nn.Linear):
    """Keeps the quantization type on the layer, and the bytes in a plain parameter.

    diffusers keeps the type on a parameter subclass, which accelerate's offloading cannot rebuild.
    """

    def __init__(self, layer: GGUFLinear) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        self.quant_type, self.compute_dtype = layer.weight.quant_type, layer.compute_dtype
        self.weight = nn.Parameter(layer.weight.as_tensor(), requires_grad=False)
        self.bias = layer.bias

    def dequantize_weight(self) -> Tensor:
        weight = GGUFParameter(self.weight.data, quant_type=self.quant_type)
        return dequantize_gguf_tensor(weight).to(self.compute_dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.dequantize_weight(), self.bias)


def replace_gguf_layers(model: nn.Module) -> None:
    for name, layer in list(model.named_modules()):
        if isinstance(layer, GGUFLinear) and isinstance(layer.weight, GGUFParameter):
            model.set_submodule(name, GgufLinear(layer))


def dequantize_vectors(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """diffusers leaves bf16 biases and norm weights as raw bytes, which no layer can use."""
    return {
        key: dequantize_gguf_tensor(tensor) if tensor.ndim < 2 else tensor
        for key, tensor in tensors.items()
    }

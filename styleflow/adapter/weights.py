"""An adapter in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from torch import Tensor

from ..config.adapter import AdapterConfig
from ..errors import StyleFlowError

INPUT_LAYER = "x_embedder"
NO_ADAPTER = "none"  # the name of the empty adapter of a base that needs none
_FAMILY_NAMES = {"flux": "FLUX.1", "mini": "Mini", "klein": "FLUX.2 klein"}

LoraWeights = tuple[Tensor, Tensor]  # down [rank, in] and up [out, rank], scaled by alpha / rank


class Provenance(TypedDict):
    """The fields of an image's metadata that identify the model."""

    model: str
    adapter: str
    adapter_digest: str
    strength: float


@dataclass
class Adapter:
    config: AdapterConfig
    lora: dict[str, LoraWeights] = field(default_factory=dict)
    """Keyed by diffusers' module name. The input layer's entry covers only the noise channels."""
    seed_columns: Tensor | None = None
    """The input layer's weights for the seed, [hidden, packed channels]. None in a bare base."""
    base_weights: dict[str, Tensor] = field(default_factory=dict)
    name: str = "the adapter"
    digest: str = ""

    def get_provenance(self, model_name: str, strength: float) -> Provenance:
        model_name = self.config.family if self.base_weights else model_name
        return Provenance(
            model=model_name,
            adapter=Path(self.name).name,
            adapter_digest=self.digest,
            strength=strength,
        )

    def check_family(self, family: str, base_name: str) -> None:
        if self.config.family != family and self.name == NO_ADAPTER:
            raise StyleFlowError(f"{base_name} is {_FAMILY_NAMES[family]}, which needs an adapter.")
        if self.config.family != family:
            raise StyleFlowError(
                f"{self.name} is an adapter for {_FAMILY_NAMES[self.config.family]}, but "
                f"{base_name} is {_FAMILY_NAMES[family]}. Use the adapter with its own base."
            )

    def make_base_mismatch_error(self) -> StyleFlowError:
        return StyleFlowError(f"{self.name}: base weights and header differ. Export it again.")

    def check_compatible(self, layer_shapes: Mapping[str, tuple[int, ...]], base_name: str) -> None:
        """Reject a base whose `layer_shapes`, name -> (out, in), differ from the trained ones."""
        if self.seed_columns is not None and layer_shapes[INPUT_LAYER] != self.seed_columns.shape:
            hidden_size, channels = layer_shapes[INPUT_LAYER]
            if channels > self.seed_columns.shape[1]:
                raise StyleFlowError(
                    f"{base_name} already has {channels} input channels, as FLUX Fill, Depth and "
                    f"Canny do, so {self.name} cannot add a seed. Use plain FLUX.1-dev or schnell."
                )
            raise StyleFlowError(
                f"{self.name} was trained on {self.config.base}, of width {len(self.seed_columns)}"
                f", but {base_name} has width {hidden_size}. Use the adapter's base."
            )
        unmatched = [
            name
            for name, (down, up) in self.lora.items()
            if layer_shapes.get(name) != (up.shape[0], down.shape[1])
        ]
        if unmatched:
            raise StyleFlowError(
                f"{self.name} has {len(unmatched)} layers that match nothing in {base_name}, such "
                f"as {unmatched[0]}. Use the base that it was trained on ({self.config.base})."
            )

"""The data that StyleFlow stores on ComfyUI's objects. Clones inherit attachments."""

from collections.abc import Callable
from dataclasses import dataclass

from comfy.model_patcher import ModelPatcher

from ...styleflow.adapter.weights import Provenance
from ...styleflow.config.adapter import AdapterConfig
from ...styleflow.errors import StyleFlowError

ATTACHMENT_KEY = "styleflow"
DISABLE_SEED_KEY = "styleflow_disable_seed"  # in transformer_options: omit the seed for one pass
SEED_COLUMNS_KEY = "styleflow_seed_columns"  # in transformer_options: replaces the adapter's
REFERENCES_KEY = "reference_latents"  # in a CONDITIONING, as set by Reference Latent
REDRAW_KEY = "styleflow_redraw"  # in a LATENT: the (start image, mask) of each item
DUPLICATE_ADAPTER_MESSAGE = (
    "model already has a seed adapter or a control LoRA, and supports only one. "
    "Remove the second StyleFlow Loader, or the LoRA loader that loads that file."
)
MISSING_SEED_MESSAGE = "model has no seed. Pass it through Seed Latent Concat before the sampler."


@dataclass(frozen=True)
class AdapterAttachment:
    config: AdapterConfig
    provenance: Provenance
    seed_count: int = 0  # batch size of the seed latents; 0 before Seed Latent Concat
    seed_shape: tuple[int, ...] = ()
    apply_draft: Callable[[ModelPatcher], ModelPatcher] | None = None
    """Returns a clone with the adapter of the draft preset, if this adapter has one."""


def get_attachment(patcher: ModelPatcher, socket: str) -> AdapterAttachment:
    attachment: AdapterAttachment | None = patcher.get_attachment(ATTACHMENT_KEY)
    if attachment is None:
        raise StyleFlowError(f"{socket} has no StyleFlow adapter. Connect it to StyleFlow Loader.")
    return attachment

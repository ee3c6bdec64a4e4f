"""Apply an adapter to a MODEL and a CLIP of either FLUX architecture."""

import functools
import uuid
from dataclasses import replace
from types import ModuleType

import comfy.utils
from comfy.ldm.flux.model import Flux
from comfy.model_patcher import ModelPatcher
from comfy.patcher_extension import WrappersMP
from comfy.sd import CLIP

from ...styleflow.adapter.draft import find_draft_adapter
from ...styleflow.adapter.weights import Adapter, LoraWeights
from ...styleflow.errors import StyleFlowError
from . import flux1, flux2
from .attachment import (
    ATTACHMENT_KEY,
    DUPLICATE_ADAPTER_MESSAGE,
    SEED_COLUMNS_KEY,
    AdapterAttachment,
    get_attachment,
)
from .loaded_models import repair_dead_entries
from .lora import PatchTarget, apply_lora, get_layer_shape
from .sampling import check_start_latent


def get_architecture(model: ModelPatcher) -> ModuleType:
    """Return `flux1` or `flux2`, which define the same constants and functions."""
    if type(model.model.diffusion_model) is not Flux:
        raise StyleFlowError(
            f"model is a {type(model.model.diffusion_model).__name__}, which cannot take a seed. "
            "Load FLUX.1 or FLUX.2 klein with Load Diffusion Model, or with the GGUF loader."
        )
    return flux2 if model.model.model_config.unet_config["image_model"] == "flux2" else flux1


def apply_adapter(
    model: ModelPatcher, clip: CLIP, adapter: Adapter, strength: float, is_distilled: bool | None
) -> tuple[ModelPatcher, CLIP]:
    """`is_distilled` identifies a klein's variant, which its weights do not show."""
    architecture = get_architecture(model)
    if model.get_attachment(ATTACHMENT_KEY):
        raise StyleFlowError(DUPLICATE_ADAPTER_MESSAGE)
    if not adapter.base_weights:
        adapter.check_family(architecture.FAMILY, "model")
    if architecture is flux2 and is_distilled is None:
        raise StyleFlowError(
            "klein_variant is unset, and klein's weights do not show their variant. "
            'Select base if the file\'s name has "base", or else distilled.'
        )
    key_map = comfy.utils.flux_to_diffusers(
        model.model.model_config.unet_config, "diffusion_model."
    )
    weight_keys = [key for key in key_map if key.endswith(".weight")]
    targets = {key.removesuffix(".weight"): key_map[key] for key in weight_keys}
    shapes = {name: shape for name in targets if (shape := get_layer_shape(model, targets[name]))}
    adapter.check_compatible(shapes, "model")

    model, clip = model.clone(), clip.clone()
    config = architecture.configure_models(model, clip, adapter, strength, bool(is_distilled))
    apply_lora(model, adapter.lora, targets, strength)
    for wrapper in (repair_dead_entries, check_start_latent):
        model.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, ATTACHMENT_KEY, wrapper)
    attachment = AdapterAttachment(config, adapter.get_provenance(architecture.NAME, strength))
    if draft := find_draft_adapter(adapter.digest, strength):
        apply_draft = functools.partial(_replace_adapter, adapter.lora, draft, targets)
        attachment = replace(attachment, apply_draft=apply_draft)
    model.set_attachments(ATTACHMENT_KEY, attachment)
    clip.patcher.set_attachments(ATTACHMENT_KEY, attachment)
    return model, clip


def _replace_adapter(
    old_lora: dict[str, LoraWeights],
    adapter: Adapter,
    targets: dict[str, PatchTarget],
    model: ModelPatcher,
) -> ModelPatcher:
    """Subtract `old_lora`, so that the patches that other nodes have added since are kept."""
    patches_uuid, model = uuid.uuid5(model.patches_uuid, adapter.digest), model.clone()
    apply_lora(model, old_lora, targets, -1)
    apply_lora(model, adapter.lora, targets, 1)
    model.patches_uuid = patches_uuid  # with a random one, ComfyUI would merge again at every run
    model.model_options["transformer_options"][SEED_COLUMNS_KEY] = adapter.seed_columns
    attachment = replace(get_attachment(model, "model"), config=adapter.config)
    model.set_attachments(ATTACHMENT_KEY, attachment)
    return model

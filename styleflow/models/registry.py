"""Map a `model` argument to its family."""

from pathlib import Path

from ..adapter.lora import get_layer_shapes
from ..adapter.serialization import MINI_PATH, has_adapter_config, load_adapter
from ..adapter.weights import NO_ADAPTER, Adapter
from ..config.adapter import AdapterConfig, MiniConfig
from ..errors import StyleFlowError
from . import hub
from .base import ModelFamily
from .checkpoint_header import check_directory_weights, read_checkpoint_header
from .flux1.family import FLUX_DEV, Flux1Family
from .flux2.family import HUB_IDS, KleinFamily
from .mini import MiniFamily


def resolve_model(
    model: str | Path, adapter_path: str | Path | None, components: str | None = None
) -> tuple[ModelFamily, Adapter | None]:
    """Select the family and check the adapter against it, before any large weight is read."""
    model_path = MINI_PATH if str(model).lower() == "mini" else Path(model)
    is_mini = model_path is MINI_PATH or has_adapter_config(model_path)
    if not adapter_path and not is_mini:
        return _resolve_pretrained(str(model), components), None
    adapter = load_adapter(Path(adapter_path or model_path))
    if is_mini and not adapter.config.small_base:
        raise StyleFlowError(
            f"{adapter.name} is an adapter for FLUX. Pass it as the adapter, and set model to a "
            f"FLUX directory, file or hub id, such as {FLUX_DEV}."
        )
    if not is_mini and adapter.config.small_base:
        raise StyleFlowError(f"{adapter.name} was trained on Mini, not {model}. Set model to mini.")
    family = MiniFamily(adapter) if is_mini else _resolve_pretrained(str(model), components)
    adapter.check_family(family.spec.name, family.name)
    adapter.check_compatible(get_layer_shapes(family.build_meta_model()), family.name)
    return family, adapter


def resolve_model_for_inference(
    model: str | Path, adapter_path: str | Path | None, components: str | None = None
) -> tuple[ModelFamily, Adapter]:
    """Like `resolve_model`. A base that reads seeds by itself gets an empty adapter."""
    family, adapter = resolve_model(model, adapter_path, components)
    if adapter is None and family.spec.has_seed_columns:
        raise StyleFlowError(
            f"{model} needs an adapter to read the seed, and none is bundled for it. "
            "Train one with `python -m trainer`, and pass it as the adapter (--adapter)."
        )
    return family, adapter or Adapter(family.get_default_config(), name=NO_ADAPTER)


def create_untrained_model(mini_config: MiniConfig) -> tuple[ModelFamily, Adapter]:
    adapter = Adapter(AdapterConfig(family="mini", base="StyleFlow Mini", small_base=mini_config))
    return MiniFamily(adapter), adapter


def _resolve_pretrained(model: str, components: str | None) -> ModelFamily:
    model = HUB_IDS.get(model.lower(), model)
    components = components and HUB_IDS.get(components.lower(), components)
    header = None
    if Path(model).is_file():
        header = read_checkpoint_header(Path(model))
        is_flux2 = header.has_key_prefix("double_stream_modulation_img.")
    else:
        config = hub.fetch_json(model, "transformer/config.json")
        is_flux2 = "Flux2" in config.get("_class_name", "")
        check_directory_weights(Path(model) / "transformer")
    return (KleinFamily if is_flux2 else Flux1Family).from_pretrained(model, components, header)

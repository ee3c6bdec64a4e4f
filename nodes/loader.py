"""StyleFlow Loader: apply an adapter to a connected FLUX, or load Mini."""

from pathlib import Path

import folder_paths
from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP, VAE
from comfy_api.latest import io

from ..styleflow.adapter.serialization import MINI_PATH, load_adapter, load_config
from ..styleflow.adapter.weights import NO_ADAPTER, Adapter
from ..styleflow.config.adapter import AdapterConfig
from ..styleflow.config.klein import DEFAULT_CONFIG
from ..styleflow.errors import StyleFlowError
from .comfyui.adapter import apply_adapter
from .comfyui.flux2 import check_comfyui_version
from .comfyui.mini import load_mini
from .widgets import CATEGORY, create_unique_fingerprint


class Loader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        lora_names = folder_paths.get_filename_list("loras")
        adapter_names = [name for name in lora_names if name.endswith(".safetensors")]
        base_tooltip = "From FLUX.1 or FLUX.2 klein. Leave it unconnected for Mini."
        return io.Schema(
            node_id="StyleFlowLoader",
            display_name="StyleFlow Loader",
            category=CATEGORY,
            description="Applies a StyleFlow adapter to FLUX, or loads the built-in Mini.",
            inputs=[
                io.Combo.Input(
                    "adapter",
                    options=["mini", NO_ADAPTER, *adapter_names],
                    tooltip="mini, none for klein by itself, or an adapter in models/loras.",
                ),
                io.Float.Input(
                    "strength", default=1, min=0, max=4, step=0.05, tooltip="1 matches training."
                ),
                io.Model.Input("model", optional=True, tooltip=base_tooltip),
                io.Clip.Input("clip", optional=True, tooltip=base_tooltip),
                io.Vae.Input("vae", optional=True, tooltip=base_tooltip),
                io.Combo.Input(
                    "klein_variant",
                    options=["unset", "distilled", "base"],
                    default="unset",
                    optional=True,
                    tooltip="Required for klein. distilled: 4 steps. base: 50 steps, cfg 4.",
                ),
            ],
            outputs=[
                io.Model.Output(tooltip="For Seed Latent Concat."),
                io.Clip.Output(tooltip="For Instruction Builder."),
                io.Vae.Output(tooltip="For Seed Latent Concat and VAE Decode."),
            ],
        )

    @classmethod
    def validate_inputs(cls, adapter: str | None) -> bool | str:
        """Runs before any node loads a model."""
        try:
            if adapter and _load_config(adapter).family == "klein":
                check_comfyui_version()
        except StyleFlowError as error:
            return str(error)
        return True

    @classmethod
    def fingerprint_inputs(cls, adapter: str | None, **_: object) -> float:
        if adapter is None:  # a linked input has no value before execution
            return create_unique_fingerprint()
        if adapter == NO_ADAPTER:
            return 0
        return _get_adapter_path(adapter).stat().st_mtime_ns  # reload a file that was overwritten

    @classmethod
    def execute(
        cls,
        adapter: str,
        strength: float,
        model: ModelPatcher | None = None,
        clip: CLIP | None = None,
        vae: VAE | None = None,
        klein_variant: str = "unset",
    ) -> io.NodeOutput:
        if adapter == NO_ADAPTER:
            weights = Adapter(DEFAULT_CONFIG, name=NO_ADAPTER)
        else:
            weights = load_adapter(_get_adapter_path(adapter))
        sockets = {"model": model, "clip": clip, "vae": vae}
        connected = [name for name, value in sockets.items() if value is not None]
        if mini_config := weights.config.small_base:
            if connected:
                raise StyleFlowError(
                    f"adapter: {adapter} is a Mini, which includes its base model. "
                    f"Disconnect {', '.join(connected)}, or select an adapter for FLUX."
                )
            model, clip, vae = load_mini(weights, mini_config)
        elif missing := [name for name in sockets if name not in connected]:
            raise StyleFlowError(
                f"adapter: {adapter} is for FLUX. Connect FLUX's {', '.join(missing)}, or use mini."
            )
        is_distilled = {"distilled": True, "base": False}.get(klein_variant)
        return io.NodeOutput(*apply_adapter(model, clip, weights, strength, is_distilled), vae)


def _load_config(adapter: str) -> AdapterConfig:
    return DEFAULT_CONFIG if adapter == NO_ADAPTER else load_config(_get_adapter_path(adapter))


def _get_adapter_path(adapter: str) -> Path:
    if adapter == "mini":
        return MINI_PATH
    # ComfyUI validates a widget's value against its options, but not a linked input's.
    if adapter not in folder_paths.get_filename_list("loras"):
        raise StyleFlowError(f"adapter: {adapter} is not in models/loras. Add it, and refresh.")
    return Path(folder_paths.get_full_path_or_raise("loras", adapter))

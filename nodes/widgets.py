"""Input definitions that several nodes share, and the parsing of their values."""

from collections.abc import Collection, Sequence
from pathlib import Path

from comfy_api.latest import io

from ..styleflow.board.document import BoardSettings
from ..styleflow.board.page import PAGE_SIZES
from ..styleflow.config.adapter import AdapterConfig
from ..styleflow.config.options import MAX_STEPS, PRESETS, SamplingOptions, parse_options
from ..styleflow.config.sizes import MAX_SIDE, SIZE_MULTIPLE, Size, check_size
from ..styleflow.config.spec import check_trained_size
from ..styleflow.errors import StyleFlowError
from ..styleflow.sampling.flow import MAX_NOISE_SEED
from ..styleflow.tasks.cells import MAX_BEST_OF
from .comfyui.frontend import get_output_reference, send_view

CATEGORY = "StyleFlow"
_DEFAULTABLE_WIDGETS = ("steps", "guidance", "cfg", "reference_size", "prompt_template")
_SIDE_LIMITS = {"min": 0, "max": MAX_SIDE, "step": SIZE_MULTIPLE}
_ZERO_IS_DEFAULT = "0 uses the adapter's default."


class UncachedNode(io.ComfyNode):
    """A node that reads directories, whose files may have changed since the last run."""

    @classmethod
    def fingerprint_inputs(cls, **_: object) -> float:
        return create_unique_fingerprint()


def create_unique_fingerprint() -> float:
    """Not `math.nan`: ComfyUI compares tuples, in which one object is equal to itself."""
    return float("nan")


def show_notes(notes: Sequence[str], node: type[io.ComfyNode], pdf: Path | None = None) -> None:
    """Replace the notes on the node, which needs the hidden input `unique_id`."""
    send_view(node, notes=notes, pdf=pdf and get_output_reference(pdf))


def mark_advanced(inputs: list[io.Input], visible_names: Collection[str]) -> list[io.Input]:
    """Not the `advanced` parameter, which older ComfyUI versions lack."""
    for item in inputs:
        if isinstance(item, io.WidgetInput) and item.id not in visible_names:
            item.extra_dict = {"advanced": True}
    return inputs


def define_text_input(name: str, tooltip: str) -> io.Input:
    return io.String.Input(name, default="", optional=True, tooltip=tooltip)


def define_flag_input(name: str, default: bool, tooltip: str) -> io.Input:
    return io.Boolean.Input(name, default=default, optional=True, tooltip=tooltip)


def define_model_inputs() -> list[io.Input]:
    sockets = {"model": io.Model, "clip": io.Clip, "vae": io.Vae}
    return [kind.Input(name, tooltip="From StyleFlow Loader.") for name, kind in sockets.items()]


def define_name_input(default: str) -> io.Input:
    tooltip = "Saves to output/styleflow/NAME, and reuses the images that are there."
    return io.String.Input("name", default=default, tooltip=tooltip)


def define_overwrite_input() -> io.Input:
    tooltip = "Replace files in NAME that StyleFlow did not write, except inputs."
    return define_flag_input("overwrite", False, tooltip)


def define_best_of_input() -> io.Input:
    tooltip = "Generates this many candidates, and keeps the most compatible one."
    return io.Int.Input(
        "best_of", default=1, min=1, max=MAX_BEST_OF, optional=True, tooltip=tooltip
    )


def define_board_inputs() -> list[io.Input]:
    catalog_tooltip = "Products, as a directory or table. Each generated piece shows its nearest."
    return [
        io.Combo.Input(
            "page",
            options=list(PAGE_SIZES),
            default="16:9",
            optional=True,
            tooltip="The page format.",
        ),
        define_text_input("title", "The heading of every page."),
        define_text_input("labels", "One per piece, look by look, separated by ;"),
        define_text_input("catalog", catalog_tooltip),
    ]


def pop_board_settings(values: dict, captions: Sequence[str]) -> BoardSettings:
    """Remove the values of `define_board_inputs` from `values`, except `catalog`."""
    labels = _strip_entries(values.pop("labels", "").split(";"))
    title, page = values.pop("title", ""), values.pop("page", "16:9")
    return BoardSettings(title, _strip_entries(captions), labels, page)


def _strip_entries(entries: Sequence[str]) -> tuple[str, ...]:
    """Remove each entry's surrounding spaces, and the empty entries at the end."""
    return tuple(line.strip() for line in "\n".join(entries).rstrip().splitlines())


def define_mask_inputs(tooltip: str = "White marks the garment to cut out.") -> list[io.Input]:
    invert_tooltip = "Enable for a mask that marks in black: Load Image's, or a painted one."
    return [
        io.Mask.Input("mask", optional=True, tooltip=tooltip),
        define_flag_input("invert_mask", False, invert_tooltip),
    ]


def define_size_inputs() -> list[io.Input]:
    tooltip = "In pixels. 0 uses the adapter's largest training size."
    return [
        io.Int.Input(name, _label_default(name), default=0, tooltip=tooltip, **_SIDE_LIMITS)
        for name in ("width", "height")
    ]


def resolve_size(width: int, height: int, config: AdapterConfig) -> Size:
    if bool(width) != bool(height):
        raise StyleFlowError(f"width is {width} and height is {height}. Set both, or both to 0.")
    size = (width, height) if width else config.default_size
    check_size(size, "width and height")
    check_trained_size(size, config)
    return size


def define_sampling_inputs(optional: bool = False) -> list[io.Input]:
    seed_tooltip = "Above 1 follows the seed garment more closely. 0 ignores it."
    return [
        io.Int.Input(
            "noise_seed",
            default=0,
            min=0,
            max=MAX_NOISE_SEED,
            optional=optional,
            control_after_generate=not optional,  # Outfit keeps its pieces from run to run
            tooltip="Random seed of the first image. Image i uses noise_seed + i.",
        ),
        io.Int.Input(
            "steps",
            _label_default("steps"),
            optional,
            _ZERO_IS_DEFAULT,
            default=0,
            min=0,
            max=MAX_STEPS,
        ),
        _define_scale_input("guidance", "The model's embedded guidance scale.", optional),
        _define_scale_input("cfg", "Classifier-free guidance scale.", optional),
        io.Combo.Input(
            "preset",
            options=list(PRESETS),
            default="exact",
            optional=True,
            tooltip="fast and draft make fewer model calls, and approximate exact.",
        ),
        io.Float.Input(
            "seed_guidance", default=1, min=0, max=10, step=0.1, optional=True, tooltip=seed_tooltip
        ),
    ]


def define_reference_size_input() -> io.Input:
    tooltip = f"For klein: the seed's longer side, in pixels. {_ZERO_IS_DEFAULT}"
    label = _label_default("reference_size")
    return io.Int.Input("reference_size", label, True, tooltip, default=0, **_SIDE_LIMITS)


def define_prompt_template_input() -> io.Input:
    tooltip = (
        "The whole prompt, with {instruction} in place of the garment. Empty uses the model's."
    )
    return define_text_input("prompt_template", tooltip)


def parse_widgets(**values: object) -> SamplingOptions:
    """A widget cannot be None, so 0 or an empty string selects the adapter's default."""
    unset = {name: None for name in _DEFAULTABLE_WIDGETS if not values.get(name)}
    return parse_options(**values | unset)


def _define_scale_input(name: str, description: str, optional: bool) -> io.Input:
    tooltip = f"{description} {_ZERO_IS_DEFAULT}"
    return io.Float.Input(
        name, _label_default(name), optional, tooltip, default=0, min=0, max=30, step=0.1
    )


def _label_default(name: str) -> str:
    return f"{name} (0 = default)"

"""Sampling options, shared by the Python API, the command line and the nodes."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from pydantic import Field, ValidationError

from ..errors import StyleFlowError
from .adapter import AdapterConfig, Folding, PromptTemplate
from .klein import DistilledKleinConfig
from .sizes import SideLength
from .spec import get_spec
from .validation import FrozenModel, format_validation_error

Preset = Literal["exact", "fast", "draft"]
PRESETS: tuple[Preset, ...] = get_args(Preset)
MAX_STEPS = 1000

_MODEL_CALLS = {"fast": 4, "draft": 2}  # for up to 20 steps; proportionally more above that


class SamplingOptions(FrozenModel):
    omit_if_unset = ("prompt_template", "reference_size")

    preset: Preset = "exact"
    """exact calls the model at every step; fast and draft extrapolate between fewer calls."""
    steps: Annotated[int, Field(ge=1, le=MAX_STEPS)] | None = None
    """Number of Euler steps. None uses the adapter's default, as for size, guidance and cfg."""
    size: tuple[SideLength, SideLength] | None = None
    """Width and height in pixels, in multiples of 16."""
    guidance: float | None = None
    """FLUX.1-dev's embedded guidance scale."""
    cfg: Annotated[float, Field(ge=0)] | None = None
    """Classifier-free guidance scale. Any value but 1 adds a forward pass per step."""
    negative: str = ""
    """Negative prompt. It raises a default cfg of 1 to 2."""
    seed_guidance: Annotated[float, Field(ge=0)] = 1.0
    """Guidance scale for the seed; 0 ignores it. Any value but 1 adds a forward pass per step."""
    seed_strength: float = 1.0
    """Multiplier of the seed's latents. 0 removes the seed."""
    denoise: Annotated[float, Field(gt=0, le=1)] | None = None
    """Start of the schedule, before the timestep shift. Lower values keep more of the start
    image. None is 0.6 (0.25 on klein), or 1 with a redraw mask."""
    prompt_template: PromptTemplate | None = None
    """The whole prompt, with {instruction} in place of the garment. None uses the model's."""
    reference_size: SideLength | None = None
    """For klein: the longer side of each reference image, in pixels. None uses the model's, 512."""


@dataclass(frozen=True)
class SamplingParams:
    """SamplingOptions with the adapter's defaults filled in."""

    num_steps: int
    size: tuple[int, int]
    guidance: float
    cfg: float
    seed_guidance: float = 1.0
    denoise: float = 1.0
    shift: float | None = None  # None derives it from the size
    num_model_calls: int | None = None  # None calls the model at every step


def parse_options(**values: object) -> SamplingOptions:
    try:
        return SamplingOptions.model_validate(values)
    except ValidationError as error:
        raise StyleFlowError(f"{format_validation_error(error)}. Correct that option.") from None


def resolve_options(
    options: SamplingOptions, config: AdapterConfig, has_negative: bool, default_denoise: float = 1
) -> SamplingParams:
    if has_negative and isinstance(config, DistilledKleinConfig):
        raise StyleFlowError(
            "negative is not supported by distilled klein, which has no classifier-free guidance. "
            "Remove negative, or use klein-base."
        )
    cfg = options.cfg
    if cfg is None:
        cfg = 2.0 if has_negative and config.cfg == 1 else config.cfg
    elif cfg == 1 and has_negative:
        raise StyleFlowError("negative has no effect when cfg is 1. Raise cfg, or remove negative.")
    num_steps, denoise = options.steps or config.steps, options.denoise or default_denoise
    preset = options.preset
    if config.distilled:
        if num_steps != config.steps:
            raise StyleFlowError(
                f"steps is {num_steps}, but this adapter is distilled for {config.steps}. Omit it."
            )
        # It knows only its own noise levels, so sampling starts at the nearest one.
        num_steps = max(1, round(denoise * config.steps))
        denoise, preset = num_steps / config.steps, "exact"
    return SamplingParams(
        num_steps=num_steps,
        size=options.size or config.default_size,
        guidance=config.guidance if options.guidance is None else options.guidance,
        cfg=cfg,
        seed_guidance=options.seed_guidance,
        denoise=denoise,
        shift=config.shift,
        num_model_calls=count_model_calls(preset, num_steps),
    )


def allows_draft_adapter(options: SamplingOptions, has_negative: bool, has_start: bool) -> bool:
    """Whether `options` select `draft`, and nothing that a distilled adapter was not trained on."""
    is_default = options.steps is None and options.cfg is None and options.seed_guidance == 1
    is_from_noise = not has_start and options.denoise in (None, 1)
    return options.preset == "draft" and is_default and is_from_noise and not has_negative


def count_model_calls(preset: Preset, steps: int) -> int:
    return steps if preset == "exact" else min(steps, _MODEL_CALLS[preset] * max(steps, 20) // 20)


def get_encoding_config(config: AdapterConfig, options: SamplingOptions) -> AdapterConfig:
    """Return `config` with the options that determine how the text and the seed are encoded."""
    if options.reference_size and not config.reference_size:
        raise StyleFlowError(
            f"reference_size is {options.reference_size}, but {config.base} takes its seed at the "
            "output size. Omit reference_size, or use klein."
        )
    update = options.model_dump(include={"prompt_template", "reference_size"})
    # The fast and draft presets fold the text even if the adapter was trained without folding.
    if options.preset != "exact" and not config.folding and get_spec(config).supports_folding:
        update["folding"] = Folding()
    return config.model_copy(update=update)


def get_negative_config(config: AdapterConfig) -> AdapterConfig:
    """A negative may name an untrained category, and must not negate the template's request."""
    template = config.prompt_template and "{instruction}"
    return config.model_copy(update={"categories": (), "prompt_template": template})

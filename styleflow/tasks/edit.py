"""Edit a garment in words: change what differs between two instructions, and keep the rest."""

from dataclasses import dataclass

from PIL import Image

from ..config.klein import EDIT_TEMPLATE
from ..config.options import SamplingOptions
from ..cutout import cut_out_garment, cut_out_product
from ..errors import StyleFlowError
from ..images.colour import find_main_colour, is_patterned
from ..images.io import ImageInput, get_image_name
from ..images.preprocessing import load_garment_image, prepare_seed
from ..metadata.graph import Description
from ..metadata.instruction import attach_description, read_description
from ..sampling.editing import FlowEdit
from ..text.colours import COLOUR_PATTERN, replace_hex_colours
from ..text.instructions import check_readable, quote_text
from ..text.interpretation import Interpretation, Interpreter
from .generation import GenerationRequest, LatentSampler
from .recolour import recolour_garment


@dataclass(frozen=True)
class EditRequest:
    image: ImageInput
    instruction: str  # describes the whole result
    source: str = ""  # describes `image`; by default, its stored instruction
    mask: ImageInput | None = None
    noise_seed: int = 0


def edit_garment(
    request: EditRequest, sampler: LatentSampler, interpreter: Interpreter, options: SamplingOptions
) -> Image.Image:
    stored = read_description(request.image)
    source = request.source.strip() or stored.instruction
    is_native = not sampler.has_adapter  # only klein runs without one
    if not source and not is_native:
        raise StyleFlowError(
            f"{get_image_name(request.image, 'image')} stores no instruction. Describe it as it is "
            'now in source (--source), such as "a navy midi skirt".'
        )
    check_readable(source)
    target = _interpret_target(request.instruction, source, interpreter)
    size = options.size or sampler.config.default_size
    start = load_garment_image(request.image)
    if request.mask is not None or (start.size != size and not is_native):
        start = cut_out_garment(request.image, request.mask)  # the model knows only product images
    start = prepare_seed(start, size, sampler.config.backdrop)

    wrap_velocity = None
    if is_native:
        template = options.prompt_template or EDIT_TEMPLATE
        update = {"prompt_template": template, "reference_size": max(size)}
        options = options.model_copy(update=update)
    else:
        options = options.model_copy(update={"seed_strength": 0})  # a pick stores no seed
        edit = FlowEdit(sampler.encode_image(start))
        first = GenerationRequest(start, source, request.noise_seed, wrap_velocity=edit.wrap_source)
        next(sampler.sample_latents([first], options))
        wrap_velocity = edit.wrap_target
    final = GenerationRequest(
        start, target.instruction, request.noise_seed, wrap_velocity=wrap_velocity
    )
    [latents] = sampler.sample_latents([final], target.update_options(options))
    [result] = sampler.decode_latents(latents)
    keeps_colour = _find_colours(target.instruction) in (set(), _find_colours(source))
    description = Description(target.instruction, stored.colour if keeps_colour else None)
    result = _restore_colour(result, start) if keeps_colour else result
    return attach_description(result, request.image, description, is_sampled=True)


def _interpret_target(instruction: str, source: str, interpreter: Interpreter) -> Interpretation:
    try:
        if not instruction.strip():
            raise StyleFlowError("The instruction is empty.")
        return interpreter.interpret(instruction, "top")
    except StyleFlowError as error:
        hint = f", by changing words in {quote_text(source)}" if source else ""
        raise StyleFlowError(f"{error} For an edit, describe the whole result{hint}.") from None


def _find_colours(text: str) -> set[str]:
    return {match[0].lower() for match in COLOUR_PATTERN.finditer(replace_hex_colours(text))}


def _restore_colour(result: Image.Image, start: Image.Image) -> Image.Image:
    """The model renders a colour name in its own shade. A print has no one colour to restore."""
    before, after = map(cut_out_product, (start, result))
    if not before or not after or is_patterned(before) or is_patterned(after):
        return result
    return recolour_garment(result, find_main_colour(before))

"""Instruction Builder: encode free text or attributes as in training."""

from comfy.sd import CLIP
from comfy_api.latest import io
from node_helpers import conditioning_set_values
from torch import Tensor

from ..styleflow.config.options import get_encoding_config
from ..styleflow.images.tensors import tensor_to_images
from ..styleflow.text import instructions
from ..styleflow.text.attributes import combine_attributes
from ..styleflow.text.interpretation import Interpretation, Interpreter
from .comfyui.attachment import get_attachment
from .comfyui.catalog import get_scorer
from .comfyui.conditioning import EXCLUSION_KEY, encode_instruction, encode_negative
from .widgets import CATEGORY, define_prompt_template_input, parse_widgets, show_notes

_ATTRIBUTE_EXAMPLES = {
    "category": "jeans",
    "colour": "light blue",
    "fit": "wide-leg",
    "material": "denim",
    "details": "a high waist and raw hems",
}


class InstructionBuilder(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleFlowInstructionBuilder",
            display_name="Instruction Builder",
            category=CATEGORY,
            description="Encodes the garment to generate, from free text and attributes.",
            inputs=[
                io.Clip.Input("clip", tooltip="From StyleFlow Loader."),
                io.String.Input(
                    "text",
                    default="",
                    multiline=True,
                    tooltip='Such as "blue wide-leg jeans". The attributes are added to it.',
                ),
                io.Combo.Input(
                    "level",
                    options=list(instructions.DETAIL_LEVELS),
                    tooltip="Which attributes are used. low: category. medium: also colour and "
                    "fit. high: all. template: category, in the paper's fixed sentence.",
                ),
                *(
                    io.String.Input(name, default="", optional=True, tooltip=f'Such as "{value}".')
                    for name, value in _ATTRIBUTE_EXAMPLES.items()
                ),
                define_prompt_template_input(),
                io.Image.Input(
                    "seed",
                    optional=True,
                    tooltip="Text that names no garment gets its complement, or else a top's.",
                ),
            ],
            outputs=[
                io.Conditioning.Output(tooltip="For any sampler, as positive or negative."),
                io.String.Output(tooltip="The prompt that the text encoder received."),
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.prompt],
        )

    @classmethod
    def execute(
        cls,
        clip: CLIP,
        text: str,
        level: instructions.DetailLevel,
        prompt_template: str = "",
        seed: Tensor | None = None,
        **attributes: str,
    ) -> io.NodeOutput:
        options = parse_widgets(prompt_template=prompt_template.strip())
        config = get_encoding_config(get_attachment(clip.patcher, "clip").config, options)
        text = combine_attributes(text, attributes, level)
        interpretation = Interpretation(text)
        if not _is_negative(cls.hidden.prompt, cls.hidden.unique_id):
            interpreter = Interpreter(config, get_scorer().classify)
            seed_image = None if seed is None else tensor_to_images(seed[:1])[0]
            interpretation = interpreter.interpret(text, seed_image or "top")
            show_notes(interpreter.notes, cls)
        conditioning = encode_instruction(clip, interpretation.instruction, config)
        if interpretation.negative:
            exclusion = encode_negative(clip, interpretation.negative, config)
            conditioning = conditioning_set_values(conditioning, {EXCLUSION_KEY: exclusion})
        prompt = instructions.format_prompt(interpretation.instruction, config)
        return io.NodeOutput(conditioning, prompt)


def _is_negative(graph: dict, node_id: str) -> bool:
    """A negative, such as "pink" or "blurry", names no garment and must not be given one."""
    return any(
        name == "negative"
        or (
            "Conditioning" in node["class_type"] and name != "positive" and _is_negative(graph, key)
        )
        for key, node in graph.items()
        for name, value in node["inputs"].items()
        if value == [node_id, 0]
    )

"""Instruction Builder: encode free text or attributes as in training."""

from comfy.sd import CLIP
from comfy_api.latest import io
from torch import Tensor

from ..styleflow.config.options import get_encoding_config, get_negative_config
from ..styleflow.images.tensors import tensor_to_images
from ..styleflow.text import instructions
from ..styleflow.text.attributes import combine_attributes
from ..styleflow.text.interpretation import Interpretation, Interpreter
from .comfyui.attachment import get_attachment
from .comfyui.catalog import get_scorer
from .comfyui.conditioning import encode_interpretation
from .widgets import (
    CATEGORY,
    define_prompt_template_input,
    define_text_input,
    parse_widgets,
    show_notes,
)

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
                    define_text_input(name, f'Such as "{value}".')
                    for name, value in _ATTRIBUTE_EXAMPLES.items()
                ),
                define_prompt_template_input(),
                io.Image.Input(
                    "seed",
                    optional=True,
                    tooltip='On Mini, "a matching garment" gets its complement, or else a top\'s.',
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
        attachment = get_attachment(clip.patcher, "clip")
        config = get_encoding_config(attachment.config, options)
        text = combine_attributes(text, attributes, level)
        has_adapter = bool(attachment.provenance["adapter_digest"])
        interpreter = Interpreter(config, get_scorer().classify, has_adapter=has_adapter)
        if _is_negative(cls.hidden.prompt, cls.hidden.unique_id):
            config, interpretation = get_negative_config(config), Interpretation(text)
        else:
            seed_image = None if seed is None else tensor_to_images(seed[:1])[0]
            interpretation = interpreter.interpret(text, seed_image or "top")
        show_notes(interpreter.notes, cls)
        prompt = instructions.format_prompt(interpretation.instruction, config)
        return io.NodeOutput(encode_interpretation(clip, interpretation, config), prompt)


def _is_negative(graph: dict, node_id: str) -> bool:
    """Whether the node's CONDITIONING is used, and only as a negative.

    A positive often reaches a negative too, through ConditioningZeroOut.
    """
    uses = [
        name == "negative" or (name.startswith("conditioning") and _is_negative(graph, key))
        for key, node in graph.items()
        for name, value in node["inputs"].items()
        if value == [node_id, 0]
    ]
    return bool(uses) and all(uses)

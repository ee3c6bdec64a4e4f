"""Edit: change a garment in words, and keep the rest."""

from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP, VAE
from comfy_api.latest import io
from torch import Tensor

from ..styleflow.images.tensors import images_to_tensor
from ..styleflow.tasks.edit import EditRequest, edit_garment
from . import widgets
from .comfyui.catalog import get_scorer
from .comfyui.generation import GraphSampler
from .comfyui.seed import pair_images_with_masks


class Edit(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        source_help = "The garment as it is now. For a pick, connect Load Garment's instruction."
        instruction_help = 'The whole result, such as "an olive pleated maxi skirt".'
        return io.Schema(
            node_id="StyleFlowEdit",
            display_name="Edit",
            category=widgets.CATEGORY,
            description="Changes what differs between two instructions, and keeps the rest.",
            inputs=[
                *widgets.define_model_inputs(),
                io.Image.Input("image", tooltip="The garment to edit, or a batch."),
                io.String.Input("source", default="", tooltip=source_help),
                io.String.Input("instruction", multiline=True, tooltip=instruction_help),
                *widgets.define_sampling_inputs(optional=True),
                *widgets.define_mask_inputs(),
            ],
            outputs=[io.Image.Output(tooltip="The edited garment, at the model's size.")],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        model: ModelPatcher,
        clip: CLIP,
        vae: VAE,
        image: Tensor,
        source: str,
        instruction: str,
        noise_seed: int = 0,
        mask: Tensor | None = None,
        invert_mask: bool = False,
        **sampling_widgets: float | str,
    ) -> io.NodeOutput:
        options = widgets.parse_widgets(**sampling_widgets)
        sampler, results = GraphSampler(model, clip, vae, show_preview=True), []
        interpreter = sampler.create_interpreter(get_scorer().classify, options)
        for index, (item, item_mask) in enumerate(pair_images_with_masks(image, mask, invert_mask)):
            request = EditRequest(item, instruction, source, item_mask, noise_seed + index)
            results.append(edit_garment(request, sampler, interpreter, options))
        widgets.show_notes(interpreter.notes, cls)
        return io.NodeOutput(images_to_tensor(results))

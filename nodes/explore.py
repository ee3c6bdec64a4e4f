"""Explore: generate a grid of seeds x instructions x variants."""

from pathlib import Path

import torch
from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP, VAE
from comfy.utils import ProgressBar
from comfy_api.latest import io

from ..styleflow.errors import format_omissions
from ..styleflow.images.io import ImageInput, load_image
from ..styleflow.images.tensors import images_to_tensor
from ..styleflow.metadata.png import read_metadata
from ..styleflow.scoring.compatibility import GarmentScorer
from ..styleflow.tasks.explore import ExploreRequest, parse_instruction_lines, run_exploration
from ..styleflow.tasks.grid_directory import GridDirectory
from ..styleflow.text.instructions import get_garment_phrase
from . import widgets
from .comfyui.attachment import get_attachment
from .comfyui.catalog import define_score_input
from .comfyui.frontend import get_output_reference, send_view
from .comfyui.generation import create_cell_generator
from .comfyui.paths import get_output_directory, resolve_path
from .comfyui.seed import pair_images_with_masks

MAX_CELLS = 1024  # lower than the CLI's limit: the `pictures` output holds every cell in memory


class Explore(widgets.UncachedNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            *widgets.define_model_inputs(),
            io.String.Input("instructions", multiline=True, tooltip="One per line."),
            io.String.Input(
                "seed_folder",
                default="",
                tooltip="Directory of seed images, relative to ComfyUI's input directory.",
            ),
            io.Int.Input(
                "variants",
                default=2,
                min=1,
                max=64,
                tooltip="Images per seed and instruction.",
            ),
            widgets.define_name_input("explore"),
            *widgets.define_size_inputs(),
            *widgets.define_sampling_inputs(),
            io.Image.Input("image", optional=True, tooltip="Seeds, besides seed_folder's."),
            *widgets.define_mask_inputs(),
            widgets.define_overwrite_input(),
            widgets.define_reference_size_input(),
            widgets.define_prompt_template_input(),
            widgets.define_best_of_input(),
            widgets.define_flag_input(
                "rank", False, "Shows the results that go best with their seed first. Uses SigLIP."
            ),
            define_score_input(),
        ]
        return io.Schema(
            node_id="StyleFlowExplore",
            display_name="Explore",
            category=widgets.CATEGORY,
            description="Generates every seed with every instruction, and saves a contact sheet.",
            inputs=widgets.mark_advanced(
                inputs, ("instructions", "variants", "noise_seed", "rank")
            ),
            outputs=[
                io.Image.Output("sheet", "sheet", "The first page of the contact sheet."),
                io.Image.Output("pictures", "pictures", "Every cell, in row-major order."),
                io.String.Output("left_out", "left_out", "The skipped files, with the reasons."),
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.dynprompt],
            is_output_node=True,  # also sets the hidden inputs `prompt` and `extra_pnginfo`
        )

    @classmethod
    def execute(
        cls,
        model: ModelPatcher,
        clip: CLIP,
        vae: VAE,
        instructions: str,
        seed_folder: str,
        variants: int,
        name: str,
        width: int,
        height: int,
        noise_seed: int,
        image: torch.Tensor | None = None,
        mask: torch.Tensor | None = None,
        invert_mask: bool = False,
        overwrite: bool = False,
        best_of: int = 1,
        rank: bool = False,
        score: str = "",
        **sampling_widgets: float | str,
    ) -> io.NodeOutput:
        size = widgets.resolve_size(width, height, get_attachment(model, "model").config)
        options = widgets.parse_widgets(size=size, **sampling_widgets)
        generator = create_cell_generator(model, clip, vae, options, score, cls.hidden)
        seeds: list[ImageInput] = []
        if image is not None:
            pairs = pair_images_with_masks(image, mask, invert_mask)
            seeds += [generator.sampler.load_seed(*pair, options) for pair in pairs]
        if seed_folder.strip():
            seeds.append(resolve_path(seed_folder, "seed_folder"))
        request = ExploreRequest(
            seeds,
            parse_instruction_lines(instructions),
            get_output_directory(name),
            variants=variants,
            noise_seed=noise_seed,
            best_of=best_of,
            overwrite=overwrite,
            max_cells=MAX_CELLS,
        )
        result = run_exploration(request, generator, ProgressBar(1).update_absolute)
        scorer = generator.scorer if rank else None
        results = [_describe_cell(path, scorer) for path in result.cells]
        results.sort(key=lambda item: -item.get("score", 0))
        notes = [*generator.interpreter.notes, *format_omissions(result.errors)]
        sheets = list(map(get_output_reference, result.sheets))
        send_view(cls, notes=notes, results=results, sheets=sheets)
        cells = torch.cat([images_to_tensor([load_image(path)]) for path in result.cells])
        sheet = images_to_tensor([load_image(result.sheets[0])])
        return io.NodeOutput(sheet, cells, "\n".join(result.errors), ui={"sheets": sheets})


def _describe_cell(path: Path, scorer: GarmentScorer | None) -> dict:
    metadata = read_metadata(path)
    cell: dict = {"image": get_output_reference(path)}
    cell["label"] = get_garment_phrase(metadata.instruction)
    if scorer:
        seed = load_image(GridDirectory(path.parent).get_seed_path(metadata.seed_digest))
        [cell["score"]] = scorer.score_candidates([load_image(path)], [seed])
    return cell

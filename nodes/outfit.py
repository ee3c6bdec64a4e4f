"""Outfit: complete whole looks around one garment, and save their boards and PDF."""

import functools
from pathlib import Path

import folder_paths
from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP, VAE
from comfy.utils import ProgressBar
from comfy_api.latest import io
from torch import Tensor

from ..styleflow.errors import StyleFlowError, format_omissions
from ..styleflow.images.io import is_image_input, load_image
from ..styleflow.images.tensors import images_to_tensor
from ..styleflow.storage.hashing import hash_pixels
from ..styleflow.tasks.outfit import OutfitRunner
from ..styleflow.tasks.outfit_request import OutfitRequest
from . import widgets
from .comfyui.attachment import get_attachment
from .comfyui.catalog import open_catalog
from .comfyui.cells import create_cell_generator
from .comfyui.paths import format_saved_path, get_output_directory, resolve_path
from .comfyui.seed import pair_images_with_masks

_PIECES_HELP = "One piece per line: words, or an image. With no words, what is missing is added."
_MAX_LOOKS = 16  # the `boards` output holds every page in memory


class Outfit(widgets.UncachedNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleFlowOutfit",
            display_name="Outfit",
            category=widgets.CATEGORY,
            description="Completes looks around a garment. Saves the pieces, boards and a PDF.",
            inputs=[
                *widgets.define_model_inputs(),
                io.Image.Input("image", tooltip="The garment to style."),
                io.String.Input(
                    "pieces",
                    multiline=True,
                    tooltip=_PIECES_HELP,
                    placeholder=_PIECES_HELP,
                ),
                io.Int.Input("looks", default=3, min=1, max=_MAX_LOOKS, tooltip="One board each."),
                io.String.Input(
                    "redo",
                    default="",
                    tooltip="Such as 2:boots, 3:bag. Each run generates these again; others stay.",
                ),
                widgets.define_best_of_input(),
                io.String.Input(
                    "export",
                    default="",
                    optional=True,
                    tooltip="The looks to put in the PDF, such as 2 or 1, 3. Empty exports all.",
                ),
                io.Boolean.Input(
                    "complete",
                    default=True,
                    optional=True,
                    tooltip="Add the missing pieces when pieces has no words.",
                ),
                widgets.define_name_input("outfit"),
                *widgets.define_board_inputs(),
                io.String.Input(
                    "captions", default="", optional=True, tooltip="One per look, separated by ;"
                ),
                *widgets.define_sampling_inputs(optional=True),
                *widgets.define_mask_inputs(),
                widgets.define_overwrite_input(),
            ],
            outputs=[
                io.Image.Output("boards", "boards", "One page for each look."),
                io.Image.Output("generated", "generated", "The generated pieces, look by look."),
                io.String.Output("report", "report", "The saved files, notes and skipped inputs."),
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.dynprompt],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        model: ModelPatcher,
        clip: CLIP,
        vae: VAE,
        image: Tensor,
        pieces: str,
        looks: int,
        redo: str,
        name: str,
        best_of: int = 1,
        export: str = "",
        complete: bool = True,
        noise_seed: int = 0,
        mask: Tensor | None = None,
        invert_mask: bool = False,
        overwrite: bool = False,
        catalog: str = "",
        **values: str,
    ) -> io.NodeOutput:
        seeds = pair_images_with_masks(image, mask, invert_mask)
        if len(seeds) > 1:
            raise StyleFlowError(f"image has {len(seeds)} items. Select one with Image From Batch.")
        [(seed, seed_mask)] = seeds
        request = OutfitRequest(
            seed,
            [_parse_piece(line.strip()) for line in pieces.splitlines() if line.strip()],
            get_output_directory(name) / hash_pixels(seed)[:8],  # keeps other seeds' boards
            settings=widgets.pop_board_settings(values, values.pop("captions", "").split(";")),
            look_count=looks,
            noise_seed=noise_seed,
            mask=seed_mask,
            best_of=best_of,
            redo=list(filter(str.strip, redo.split(","))),
            export=_parse_look_numbers(export),
            complete=complete,
            overwrite=overwrite,
            find_path=functools.partial(resolve_path, socket="pieces"),
        )
        size = get_attachment(model, "model").config.default_size
        options = widgets.parse_widgets(size=size, **values)
        generator = create_cell_generator(model, clip, vae, options, cls.hidden)
        products = open_catalog(catalog, "catalog") if catalog.strip() else None
        result = OutfitRunner(request, generator, products).run(ProgressBar(1).update_absolute)
        notes = [*generator.interpreter.notes, *format_omissions(result.errors)]
        report = widgets.show_notes([format_saved_path(result.pdf), *notes], cls)
        boards = images_to_tensor([load_image(path) for path in result.boards])
        generated = [load_image(path) for look in result.pieces for path in look] or [seed]
        return io.NodeOutput(boards, images_to_tensor(generated), report)


def _parse_look_numbers(text: str) -> list[int]:
    try:
        return [int(number) for number in text.replace(",", " ").split()]
    except ValueError:
        raise StyleFlowError(
            f'export must list look numbers, such as 2 or 1, 3; got "{text[:60]}".'
        ) from None


def _parse_piece(line: str) -> str | Path:
    filename, _ = folder_paths.annotated_filepath(line)  # without " [output]"
    return Path(line) if is_image_input(filename) else line

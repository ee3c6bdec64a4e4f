"""Outfit: complete whole looks around one garment, and save their boards and PDF."""

import functools
from pathlib import Path

import folder_paths
from comfy.model_patcher import ModelPatcher
from comfy.sd import CLIP, VAE
from comfy.utils import ProgressBar
from comfy_api.latest import io
from torch import Tensor

from ..styleflow.catalog import Catalog
from ..styleflow.errors import StyleFlowError, format_omissions
from ..styleflow.images.io import is_image_input, load_image
from ..styleflow.images.tensors import images_to_tensor
from ..styleflow.storage.hashing import hash_pixels
from ..styleflow.tasks.look_state import LookState
from ..styleflow.tasks.outfit import OutfitRunner
from ..styleflow.tasks.outfit_request import OutfitRequest
from . import widgets
from .comfyui.attachment import get_attachment
from .comfyui.catalog import define_score_input, open_catalog
from .comfyui.frontend import get_output_reference, send_view
from .comfyui.generation import create_cell_generator, serialize_workflow
from .comfyui.look_editor import describe_tile, store_state
from .comfyui.paths import get_output_directory, resolve_path
from .comfyui.seed import pair_images_with_masks

_PIECES_HELP = "One piece per line: words, or an image. With no words, what is missing is added."
_MAX_LOOKS = 16  # the `boards` output holds every page in memory


class Outfit(widgets.UncachedNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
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
                tooltip="Such as 2:boots, 3:bag. Generates these again; the others stay.",
            ),
            widgets.define_best_of_input(),
            widgets.define_text_input(
                "export", "The looks to put in the PDF, such as 2 or 1, 3. Empty exports all."
            ),
            widgets.define_flag_input(
                "complete", True, "Add the missing pieces when pieces has no words."
            ),
            widgets.define_name_input("outfit"),
            *widgets.define_board_inputs(),
            widgets.define_text_input("captions", "One per look, separated by ;"),
            *widgets.define_sampling_inputs(optional=True),
            *widgets.define_mask_inputs(),
            widgets.define_overwrite_input(),
            widgets.define_text_input(
                "state", "The editor's choices, as JSON. They replace pieces and labels."
            ),
            define_score_input(),
        ]
        return io.Schema(
            node_id="StyleFlowOutfit",
            display_name="Outfit",
            category=widgets.CATEGORY,
            description="Completes looks around a garment. Saves the pieces, boards and a PDF.",
            inputs=widgets.mark_advanced(inputs, ("looks", "title", "catalog")),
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
        state: str = "",
        score: str = "",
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
            count=looks,
            noise_seed=noise_seed,
            mask=seed_mask,
            best_of=best_of,
            redo=list(filter(str.strip, redo.split(","))),
            export=_parse_look_numbers(export),
            complete=complete,
            state=LookState.parse(state) if state.strip() else None,
            skip_invalid_pieces=True,
            overwrite=overwrite,
            find_path=functools.partial(resolve_path, socket="piece"),
        )
        size = get_attachment(model, "model").config.default_size
        options = widgets.parse_widgets(size=size, **values)
        generator = create_cell_generator(model, clip, vae, options, score, cls.hidden)
        products = open_catalog(catalog, "catalog", score) if catalog.strip() else None
        runner = OutfitRunner(request, generator, products)
        result, resolved_state = runner.result, runner.result.state.serialize()
        store_state(cls.hidden, resolved_state)
        generator.png_text = serialize_workflow(cls.hidden)
        inputs = {"state": state, "export": export, "redo": redo}
        progress_bar = ProgressBar(1)

        def send_looks(catalog: Catalog | None = None, **view: object) -> None:
            tiles = [[describe_tile(item, look, catalog) for item in look] for look in result.looks]
            directory = request.output_directory.name
            send_view(
                cls, inputs=inputs, state=resolved_state, directory=directory, tiles=tiles, **view
            )

        def report_progress(completed: int, total: int) -> None:
            send_looks(progress=[completed, total])
            progress_bar.update_absolute(completed, total)  # raises on Cancel

        runner.run(report_progress)
        notes = [*result.notes, *generator.interpreter.notes, *format_omissions(result.errors)]
        pdf, *board_files = list(map(get_output_reference, [result.pdf, *result.boards]))
        send_looks(products, notes=notes, pdf=pdf, boards=board_files)
        boards = images_to_tensor([load_image(path) for path in result.boards])
        generated = [load_image(path) for look in result.pieces for path in look] or [seed]
        report = "\n".join([f"Saved output/{pdf['subfolder']}/{pdf['filename']}", *notes])
        ui = {"boards": board_files, "pdf": [pdf], "state": [resolved_state]}
        return io.NodeOutput(boards, images_to_tensor(generated), report, ui=ui)


def _parse_look_numbers(text: str) -> list[int]:
    try:
        return [int(number) for number in text.replace(",", " ").split()]
    except ValueError:
        raise StyleFlowError(
            f'export must list look numbers, such as 2 or 1, 3; got "{text[:60]}".'
        ) from None


def _parse_piece(line: str) -> str | Path:
    filename, _ = folder_paths.annotated_filepath(line)  # without " [output]"
    return Path(line) if filename != line and is_image_input(filename) else line

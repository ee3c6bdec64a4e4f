"""Outfit Board: lay out garments as they are worn, with one page for each look."""

import itertools
from dataclasses import replace
from pathlib import Path

from comfy_api.latest import io
from torch import Tensor

from ..styleflow.batching import broadcast_batch_size
from ..styleflow.board.document import lay_out_board
from ..styleflow.board.piece import PieceLoader
from ..styleflow.errors import StyleFlowError, format_omissions
from ..styleflow.images.tensors import images_to_tensor, tensor_to_images
from ..styleflow.text.slots import Slot
from . import widgets
from .comfyui.catalog import get_scorer, open_catalog
from .comfyui.paths import format_saved_path, get_output_directory

# None: the image is classified. `extra` is released, and so needs no download of SigLIP.
_OPTIONAL_SLOTS: dict[str, Slot | None] = {
    "bottom": "bottom",
    "extra": "shoes",
    "jacket": "jacket",
    "shoes": "shoes",
    "bag": "bag",
    "other_1": None,
    "other_2": None,
}


class OutfitBoard(widgets.UncachedNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltips = {"extra": "A small piece.", "other_1": "Any piece.", "other_2": "Any piece."}
        return io.Schema(
            node_id="StyleFlowOutfitBoard",
            display_name="Outfit Board",
            category=widgets.CATEGORY,
            description="Lays out garments as they are worn, with one page per batch item.",
            inputs=[
                io.Image.Input("top", tooltip="A top, or any piece if bottom is not connected."),
                io.String.Input("captions", multiline=True, tooltip="One line per look."),
                io.Int.Input("columns", default=4, min=1, max=16, tooltip="Pages per row."),
                *(
                    io.Image.Input(
                        name,
                        optional=True,
                        tooltip=tooltips.get(name, "One image, or one per look."),
                    )
                    for name in _OPTIONAL_SLOTS
                ),
                *widgets.define_board_inputs(),
                io.String.Input(
                    "pdf_name",
                    default="",
                    optional=True,
                    tooltip="Also saves a numbered PDF in output/styleflow/PDF_NAME.",
                ),
            ],
            outputs=[io.Image.Output(tooltip="The pages, side by side.")],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def validate_inputs(
        cls, captions: str | None, title: str | None = "", labels: str | None = ""
    ) -> bool | str:
        """Runs before sampling. A linked input has no value yet."""
        try:
            values = {"title": title or "", "labels": labels or ""}
            widgets.pop_board_settings(values, (captions or "").splitlines()).check_text()
        except StyleFlowError as error:
            return str(error)
        return True

    @classmethod
    def execute(
        cls, captions: str, columns: int, catalog: str = "", pdf_name: str = "", **values: Tensor
    ) -> io.NodeOutput:
        settings = widgets.pop_board_settings(values, captions.splitlines())
        top_slot: Slot | None = "top" if "bottom" in values else None
        slots = {
            name: slot
            for name, slot in ({"top": top_slot} | _OPTIONAL_SLOTS).items()
            if name in values
        }
        look_count = broadcast_batch_size(**{name: len(values[name]) for name in slots})
        notes = []
        if 1 < len(settings.captions) < look_count:  # known only now, after sampling
            notes.append(f"Only {len(settings.captions)} of {look_count} looks have a caption.")
            blanks = [""] * (look_count - len(settings.captions))
            settings = replace(settings, captions=(*settings.captions, *blanks))
        batches = [tensor_to_images(values[name]) for name in slots]
        images = [[batch[index % len(batch)] for batch in batches] for index in range(look_count)]
        labels = settings.assign_labels(images)
        products = open_catalog(catalog, "catalog") if catalog.strip() else None
        loader = PieceLoader(products, get_scorer())
        looks = [
            list(filter(None, map(loader.load, look_images, look_labels, slots.values())))
            for look_images, look_labels in zip(images, labels, strict=True)
        ]
        board = lay_out_board(looks, settings, loader.errors)
        notes += format_omissions(board.errors)
        if pdf_name.strip():
            board.save(path := _find_unused_path(get_output_directory(pdf_name, "pdf_name")))
            notes.append(format_saved_path(path))
        widgets.show_notes(notes, cls)
        return io.NodeOutput(images_to_tensor([board.render_sheet(columns)]))


def _find_unused_path(directory: Path) -> Path:
    paths = (directory / f"board-{number}.pdf" for number in itertools.count(1))
    return next(itertools.filterfalse(Path.exists, paths))

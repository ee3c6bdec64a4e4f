"""Outfit Board: lay out garments as they are worn, with one page for each look."""

import itertools
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from comfy_api.latest import io
from torch import Tensor

from ..styleflow.batching import broadcast_batch_size
from ..styleflow.board.document import Board, BoardSettings, lay_out_board
from ..styleflow.board.line_sheet import lay_out_line_sheet
from ..styleflow.board.piece import Piece, PieceLoader
from ..styleflow.board.table import PieceTable, read_piece_table
from ..styleflow.data.image_paths import ImageResolver
from ..styleflow.errors import StyleFlowError, format_omissions
from ..styleflow.images.io import ImageInput
from ..styleflow.images.tensors import images_to_tensor
from ..styleflow.text.slots import Slot
from . import widgets
from .comfyui.catalog import get_scorer, open_catalog
from .comfyui.image_sources import list_sources
from .comfyui.paths import get_output_directory, resolve_path

# None: the image is classified. `extra` is released, and so needs no download of SigLIP.
_SOCKET_SLOTS: dict[str, Slot | None] = {
    "top": "top",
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
        tooltips["top"] = "A top, or any piece if bottom is not connected."
        return io.Schema(
            node_id="StyleFlowOutfitBoard",
            display_name="Outfit Board",
            category=widgets.CATEGORY,
            description="Lays out garments as they are worn, with one page per batch item.",
            inputs=[
                io.String.Input("captions", multiline=True, tooltip="One line per look."),
                io.Int.Input("columns", default=4, min=1, max=16, tooltip="Pages per row."),
                *(
                    io.Image.Input(
                        name,
                        optional=True,
                        tooltip=tooltips.get(name, "One image, or one per look."),
                    )
                    for name in _SOCKET_SLOTS
                ),
                *widgets.define_board_inputs(),
                widgets.define_text_input(
                    "pdf_name", "Also saves a numbered PDF in output/styleflow/PDF_NAME."
                ),
                widgets.define_text_input(
                    "table", "Instead of images: a CSV file of pieces, in the input directory."
                ),
                widgets.define_flag_input(
                    "list_pieces", True, "End a table's board with pages that list its pieces."
                ),
            ],
            outputs=[io.Image.Output(tooltip="The pages, side by side.")],
            hidden=[io.Hidden.unique_id, io.Hidden.dynprompt],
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
        cls,
        captions: str,
        columns: int,
        catalog: str = "",
        pdf_name: str = "",
        table: str = "",
        list_pieces: bool = True,
        **values: Tensor,
    ) -> io.NodeOutput:
        settings, notes = widgets.pop_board_settings(values, captions.splitlines()), list[str]()
        if bool(table.strip()) == bool(values):
            raise StyleFlowError("Either connect images, or name a table that lists them.")
        products = open_catalog(catalog, "catalog") if catalog.strip() else None
        loader = PieceLoader(products, get_scorer())
        if values:
            board = cls._lay_out_sockets(values, settings, loader, notes)
        else:
            board = lay_out_line_sheet(_read_table(table), settings, loader, list_pieces)
        pdf = None
        if pdf_name.strip():
            board.save(pdf := _find_unused_path(get_output_directory(pdf_name, "pdf_name")))
        widgets.show_notes(notes + format_omissions(board.errors), cls, pdf)
        return io.NodeOutput(images_to_tensor([board.render_sheet(columns)]))

    @classmethod
    def _lay_out_sockets(
        cls,
        values: dict[str, Tensor],
        settings: BoardSettings,
        loader: PieceLoader,
        notes: list[str],
    ) -> Board:
        slots = {name: slot for name, slot in _SOCKET_SLOTS.items() if name in values}
        if "top" in slots and "bottom" not in slots:
            slots["top"] = None
        look_count = broadcast_batch_size(**{name: len(values[name]) for name in slots})
        if 1 < len(settings.captions) < look_count:  # known only now, after sampling
            notes.append(f"Only {len(settings.captions)} of {look_count} looks have a caption.")
            blanks = [""] * (look_count - len(settings.captions))
            settings = replace(settings, captions=(*settings.captions, *blanks))
        graph = cls.hidden.dynprompt
        links = graph.get_node(cls.hidden.unique_id)["inputs"]
        sources = {name: list_sources(values[name], graph, links[name]) for name in slots}
        images = [
            [batch[i % len(batch)] for batch, _ in sources.values()] for i in range(look_count)
        ]

        def load_piece(name: str, image: ImageInput, label: str) -> Piece | None:
            return loader.load(image, label, slots[name], is_concept=sources[name][1], origin=name)

        looks = [
            list(filter(None, map(load_piece, slots, *pair)))
            for pair in zip(images, settings.assign_labels(images), strict=True)
        ]
        return lay_out_board(looks, settings, loader.errors)


def _read_table(name: str) -> PieceTable:
    """A table is as untrusted as the graph, so its images must be in the same directories."""
    path = resolve_path(name, "table")
    resolver = ImageResolver(path.parent)

    def resolve_cell(cell: str) -> str:
        is_unc_path = PureWindowsPath(cell.strip('"')).drive.startswith("\\")  # a lookup connects
        return str(resolve_path(cell if is_unc_path else resolver.resolve_cell(cell), "table"))

    return read_piece_table(path, resolve_cell)


def _find_unused_path(directory: Path) -> Path:
    paths = (directory / f"board-{number}.pdf" for number in itertools.count(1))
    return next(itertools.filterfalse(Path.exists, paths))

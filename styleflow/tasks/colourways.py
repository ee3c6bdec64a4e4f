"""One garment in several colours and fabrics, and a page that shows them together."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from ..board.bitmap import CompressedImage
from ..board.document import Board
from ..board.pdf import encode_pdf
from ..board.tiles import Tile, lay_out_tiles
from ..errors import StyleFlowError
from ..images.colour import format_hex
from ..images.font import find_missing_characters
from ..images.io import ImageInput, is_image_input
from ..images.output import check_image_outputs, save_image
from ..images.preprocessing import Colour, get_opaque_box
from ..storage.files import write_bytes
from ..storage.outputs import check_outputs
from .recolour import DEFAULT_FABRIC_SCALE, Recolourer, load_fabric, resolve_colour

MAX_COLOURWAYS = 32
_OUTPUT_KIND = "recolour"
Targets = dict[str, Colour | Image.Image]  # each colourway's colour or fabric, by its name


def save_colourways(
    image: ImageInput,
    output: str | os.PathLike[str],
    colours: Sequence[ImageInput | Colour] = (),
    fabrics: Sequence[ImageInput] = (),
    *,
    mask: ImageInput | None = None,
    fabric_scale: float = DEFAULT_FABRIC_SCALE,
    overwrite: bool = False,
) -> list[Path]:
    """Save one colourway as `output`, or several as OUTPUT-NAME, with OUTPUT-colourways.pdf."""
    targets, output = resolve_targets(colours, fabrics), Path(output)
    paths, page_paths = [output], []
    if len(targets) > 1:
        paths = [output.with_name(f"{output.stem}-{_slugify(n)}{output.suffix}") for n in targets]
        page_paths = [output.with_name(f"{output.stem}-colourways.pdf")]
    sources = image, mask, *colours, *fabrics
    inputs = [source for source in sources if isinstance(source, str | os.PathLike)]
    check_image_outputs(paths, _OUTPUT_KIND, inputs, overwrite)
    check_outputs(page_paths, _OUTPUT_KIND, inputs, overwrite)
    recolourer, colourways = Recolourer(image, mask, fabric_scale), Colourways()
    for path, (name, target) in zip(paths, targets.items(), strict=True):
        save_image(colourways.add(recolourer, name, target), path, _OUTPUT_KIND)
    for path in page_paths:
        write_bytes(path, encode_pdf(colourways.lay_out().pages), _OUTPUT_KIND)
    return paths + page_paths


def resolve_targets(
    colours: Sequence[ImageInput | Colour], fabrics: Sequence[ImageInput]
) -> Targets:
    if not 1 <= (count := len(colours) + len(fabrics)) <= MAX_COLOURWAYS:
        raise StyleFlowError(f"Pass 1 to {MAX_COLOURWAYS} colours or fabrics, got {count}.")
    values: list[Colour | Image.Image] = [*map(resolve_colour, colours), *map(load_fabric, fabrics)]
    targets: Targets = {}
    for number, (source, value) in enumerate(zip([*colours, *fabrics], values, strict=True), 1):
        name = f"Colourway {number}"
        if isinstance(source, str | os.PathLike):
            name = Path(source).stem if is_image_input(source) else str(source)
        if _slugify(name) in map(_slugify, targets):
            raise StyleFlowError(f'Two colourways are named "{name}". Remove or rename one.')
        targets[name] = value
    return targets


class Colourways:
    """Keeps only a compressed tile of each image, so that memory does not grow with their count."""

    def __init__(self) -> None:
        self._tiles: list[Tile] = []

    def add(self, recolourer: Recolourer, name: str, target: Colour | Image.Image) -> Image.Image:
        image = recolourer.apply(target)
        cutout = image.copy()
        cutout.putalpha(recolourer.alpha)
        colour = target if isinstance(target, tuple) else None
        heading = "" if find_missing_characters(name) else name
        code = format_hex(colour) if colour else ""
        details = [] if code[1:] in name.upper() else [code]
        compressed = CompressedImage.encode(cutout.crop(get_opaque_box(cutout)))
        self._tiles.append(Tile(compressed, heading, details, colour))
        return image

    def lay_out(self) -> Board:
        return Board(lay_out_tiles(self._tiles, "Colourways"))


def _slugify(name: str) -> str:
    return "-".join(re.findall(r"\w+", name.lower()))

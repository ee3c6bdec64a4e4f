"""`python -m styleflow recolour`"""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional, UseAppendAction

from ..examples import resolve_example_path
from ..images.io import is_image_input
from .common import InputPath, OutputPath, Overwrite, parse_arguments


@dataclass
class RecolourArgs:
    """Change a garment's main colour or its fabric, and keep its cut, shading and trim."""

    image: Positional[InputPath]
    """One garment, on any backdrop."""
    output: OutputPath
    """Output image path. Several colourways are saved as OUTPUT-NAME, with a PDF of them all."""
    colour: Positional[tuple[str, ...]] = ()
    """Names such as navy, hex values such as 1F2A44, or images of plain swatches."""
    fabric: UseAppendAction[tuple[InputPath, ...]] = ()
    """An image that a fabric fills. Repeat the flag for each fabric."""
    fabric_scale: float = 0.5
    """The width of a fabric's image, as a fraction of the garment's width."""
    mask: InputPath | None = None
    """A mask that is white on the garment, or on the part to change."""
    overwrite: Overwrite = False


def main(arguments: list[str]) -> None:
    args = parse_arguments(RecolourArgs, "styleflow recolour", arguments)
    from ..tasks.colourways import save_colourways  # imports SciPy, which would slow down --help

    paths = save_colourways(
        args.image,
        args.output,
        [resolve_example_path(Path(c)) if is_image_input(c) else c for c in args.colour],
        args.fabric,
        mask=args.mask,
        fabric_scale=args.fabric_scale,
        overwrite=args.overwrite,
    )
    print(*paths, sep="\n")

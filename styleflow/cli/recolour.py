"""`python -m styleflow recolour`"""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from ..examples import resolve_example_path
from ..images.io import is_image_input
from ..images.output import check_image_outputs, save_image
from .common import OutputPath, Overwrite, parse_arguments


@dataclass
class RecolourArgs:
    """Change a garment's main colour, and keep its cut, texture and trim."""

    image: Positional[Path]
    """A garment on a plain or transparent backdrop, or on any backdrop with --mask."""
    colour: Positional[str]
    """A name such as navy, a hex value such as 1F2A44, or a swatch image."""
    output: OutputPath
    """Output image path."""
    mask: Path | None = None
    """A mask that is white on the garment."""
    overwrite: Overwrite = False


def main(arguments: list[str]) -> None:
    args = parse_arguments(RecolourArgs, "styleflow recolour", arguments)
    image, mask = resolve_example_path(args.image), args.mask and resolve_example_path(args.mask)
    swatch = resolve_example_path(Path(args.colour)) if is_image_input(args.colour) else None
    check_image_outputs([args.output], "recolour", [image, mask, swatch], args.overwrite)
    from ..tasks.recolour import recolour_garment  # imports SciPy, which would slow down --help

    save_image(recolour_garment(image, swatch or args.colour, mask), args.output, "recolour")
    print(args.output)

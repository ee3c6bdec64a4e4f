"""`python -m styleflow cutout`"""

from dataclasses import dataclass

from tyro.conf import Positional

from ..cutout import cut_out_garment
from ..errors import StyleFlowError
from ..images.io import is_image_input
from ..images.output import check_image_outputs, save_image
from ..runtime.process import defer_imports
from .common import InputPath, OutputPath, Overwrite, parse_arguments, print_omissions


@dataclass
class CutoutArgs:
    """Remove the backdrop of each photo, and save it with transparency at its full size."""

    images: Positional[list[InputPath]]
    """Photos of one garment or one pair each."""
    output: OutputPath
    """A directory for NAME.png of each photo or, for one photo, a .png or .webp path."""
    mask: InputPath | None = None
    """For one photo: a mask that is white on the garment."""
    overwrite: Overwrite = False


def main(arguments: list[str]) -> None:
    args = parse_arguments(CutoutArgs, "styleflow cutout", arguments)
    images = list(dict.fromkeys(args.images))
    mask, is_file = args.mask, is_image_input(str(args.output))
    if not images or (len(images) > 1 and (mask or is_file)):
        raise StyleFlowError("Pass one photo, or several with a directory as -o and no --mask.")
    if is_file and args.output.suffix.lower() not in (".png", ".webp"):
        raise StyleFlowError(f"{args.output} cannot hold transparency. End it in .png or .webp.")
    paths = [args.output if is_file else args.output / f"{image.stem}.png" for image in images]
    names = [path.name.casefold() for path in paths]
    if repeated := [path for path, name in zip(paths, names, strict=True) if names.count(name) > 1]:
        raise StyleFlowError(f"Two photos would be saved as {repeated[0]}. Rename one.")
    check_image_outputs(paths, "cutout", [*images, mask], args.overwrite)
    errors = []
    for image, path in zip(images, paths, strict=True):
        try:
            with defer_imports():
                save_image(cut_out_garment(image, mask), path, "cutout")
            print(path)
        except StyleFlowError as error:
            errors.append(str(error))
    if errors:
        print_omissions(errors[:-1])
        raise StyleFlowError(errors[-1])

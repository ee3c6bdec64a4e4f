"""Load Garment: load an image with its EXIF orientation and ICC profile applied."""

import contextlib
import re
from pathlib import Path

import folder_paths
import torch
from comfy_api.latest import io, ui

from ..styleflow.errors import StyleFlowError
from ..styleflow.examples import find_example, list_example_seeds
from ..styleflow.images.io import list_image_files, load_image
from ..styleflow.images.masks import is_background_mask
from ..styleflow.images.preprocessing import load_garment_image
from ..styleflow.images.tensors import images_to_tensor
from ..styleflow.metadata.instruction import read_stored_instruction
from ..styleflow.storage.hashing import hash_file
from ..styleflow.text.instructions import get_garment_phrase
from .comfyui.paths import resolve_path
from .widgets import CATEGORY, create_unique_fingerprint

_MAX_LISTED_FILES = 10_000  # a large catalogue in the input directory would stall the frontend
_MASK_EDITOR_PREFIX = "clipspace-"


class LoadGarment(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleFlowLoadGarment",
            display_name="Load Garment",
            category=CATEGORY,
            description="Loads an image upright and in sRGB, with its alpha channel as a mask.",
            inputs=[
                io.Combo.Input(
                    "image",
                    options=list_example_seeds() + _list_input_images() + _list_output_images(),
                    upload=io.UploadType.image,
                    tooltip="A file in ComfyUI's input or output directory, or an example.",
                )
            ],
            outputs=[
                io.Image.Output(tooltip="The RGB channels."),
                io.Mask.Output(tooltip="The alpha channel: white where the image is opaque."),
                io.String.Output(
                    "instruction", "instruction", "The instruction stored in the PNG."
                ),
            ],
        )

    @classmethod
    def validate_inputs(cls, image: str | None) -> bool | str:
        if image is None:  # a linked input has no value before execution
            return True
        try:
            resolve_path(image, "image")
        except StyleFlowError as error:
            return str(error)
        return True

    @classmethod
    def fingerprint_inputs(cls, image: str | None) -> str | float:
        if image is None:
            return create_unique_fingerprint()
        return hash_file(resolve_path(image, "image"))

    @classmethod
    def execute(cls, image: str) -> io.NodeOutput:
        path = resolve_path(image, "image")
        pixels = images_to_tensor([load_garment_image(path).convert("RGBA")])
        alpha = pixels[..., 3]
        if _is_painted_mask(alpha[0], path):
            # Drop alpha before downscaling, which would erase the colour of transparent pixels.
            rgb = images_to_tensor([load_garment_image(load_image(path).convert("RGB"))])
        else:  # hide the removed background, in case the mask output is not connected
            rgb = pixels[..., :3].masked_fill(alpha[..., None] == 0, 1)
        instruction = get_garment_phrase(read_stored_instruction(path))
        # The frontend previews uploaded files, but cannot fetch a packaged example.
        preview = ui.PreviewImage(rgb) if find_example(image) else None
        return io.NodeOutput(rgb, alpha.clone(), instruction, ui=preview)


def _is_painted_mask(alpha: torch.Tensor, path: Path) -> bool:
    """Whether transparency marks a region, as in Mask Editor, and not a removed background."""
    if alpha.all():
        return False
    return path.name.startswith(_MASK_EDITOR_PREFIX) or is_background_mask(alpha.numpy() > 0)


def _list_input_images() -> list[str]:
    """Return relative paths, with the shallowest first."""
    names = _list_images(folder_paths.get_input_directory())
    return sorted(names, key=lambda name: name.count("/"))[:_MAX_LISTED_FILES]


def _list_output_images() -> list[str]:
    """Return annotated paths, with StyleFlow's first, and without its copies of the seeds."""
    names = _list_images(folder_paths.get_output_directory())
    names = [name for name in names if not re.fullmatch(r"styleflow/.+/seeds/[0-9a-f]+\.png", name)]
    names.sort(key=lambda name: not name.startswith("styleflow/"))
    return [f"{name} [output]" for name in names[:_MAX_LISTED_FILES]]


def _list_images(directory: str) -> list[str]:
    with contextlib.suppress(StyleFlowError):  # the directory has no images
        return list_image_files(Path(directory))[0]
    return []

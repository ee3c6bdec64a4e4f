"""Load Garment: load an image with its EXIF orientation and ICC profile applied."""

import contextlib
import itertools
import re
from pathlib import Path

import folder_paths
import torch
from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker

from ..styleflow.errors import StyleFlowError
from ..styleflow.examples import list_example_seeds
from ..styleflow.images.io import list_image_files, load_image
from ..styleflow.images.masks import is_background_mask
from ..styleflow.images.preprocessing import load_garment_image
from ..styleflow.images.tensors import images_to_tensor
from ..styleflow.metadata.graph import Description
from ..styleflow.metadata.instruction import compute_fingerprint, read_description
from ..styleflow.text.instructions import get_garment_phrase
from .comfyui.paths import install_examples, resolve_path
from .widgets import CATEGORY, create_unique_fingerprint, define_text_input, show_notes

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
                    options=_list_options(),
                    upload=io.UploadType.image,
                    tooltip="A file in ComfyUI's input or output directory, or an example.",
                ),
                # First: a workflow without these widgets has its upload button's value here.
                define_text_input(
                    "original",
                    "Set by the frontend: the file that Mask Editor's copy was made from.",
                ),
                define_text_input(
                    "description",
                    "Describes the garment. Empty uses the instruction stored in the PNG.",
                ),
            ],
            outputs=[
                io.Image.Output(tooltip="The RGB channels."),
                io.Mask.Output(tooltip="The alpha channel: white where the image is opaque."),
                io.String.Output("instruction", "instruction", "The typed or stored instruction."),
                io.Mask.Output(
                    "painted",
                    "painted",
                    "White where Mask Editor has painted. Without paint, its nodes do not run.",
                ),
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.prompt],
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
    def fingerprint_inputs(
        cls, image: str | None, description: str | None = "", original: str | None = ""
    ) -> str | float:
        if image is None:
            return create_unique_fingerprint()
        path = resolve_path(image, "image")
        return compute_fingerprint(path, _describe_image(path, description or "", original or ""))

    @classmethod
    def execute(cls, image: str, description: str = "", original: str = "") -> io.NodeOutput:
        path = resolve_path(image, "image")
        pixels = images_to_tensor([load_garment_image(path).convert("RGBA")])
        alpha, painted = pixels[..., 3], ExecutionBlocker(None)
        if _is_painted_mask(alpha[0], path):
            # Drop alpha before downscaling, which would erase the colour of transparent pixels.
            rgb = images_to_tensor([load_garment_image(load_image(path).convert("RGB"))])
            paint = 1 - alpha  # the default brush is translucent, and should still redraw fully
            painted = (2 * paint / paint.max()).clamp(max=1)
        else:  # hide the removed background, in case the mask output is not connected
            rgb = pixels[..., :3].masked_fill(alpha[..., None] == 0, 1)
        words = get_garment_phrase(_describe_image(path, description, original).instruction)
        error = f"{image} stores no instruction. Type one in Load Garment's description."
        links = (node["inputs"].values() for node in cls.hidden.prompt.values())
        is_linked = [cls.hidden.unique_id, 2] in itertools.chain(*links)
        if is_linked and not words:
            raise StyleFlowError(error)
        show_notes([f"Instruction: {words}"] if is_linked else [], cls)
        # The blocker reports the error if the output is linked later, while this node is cached.
        return io.NodeOutput(rgb, alpha.clone(), words or ExecutionBlocker(error), painted)


def _describe_image(path: Path, instruction: str, original: str) -> Description:
    if instruction.strip():
        return Description(instruction.strip())
    with contextlib.suppress(StyleFlowError):  # an unreadable `path` is reported when it is loaded
        description = read_description(path)
        if description.instruction or not path.name.startswith(_MASK_EDITOR_PREFIX):
            return description
        return read_description(resolve_path(original, "original"))
    return Description("")


def _is_painted_mask(alpha: torch.Tensor, path: Path) -> bool:
    """Whether transparency marks a region, as in Mask Editor, and not a removed background."""
    if path.name.startswith(_MASK_EDITOR_PREFIX):
        return bool(alpha.min() < 1)
    return not alpha.all() and is_background_mask(alpha.numpy() > 0)


def _list_options() -> list[str]:
    """Return the examples, then the input images with the shallowest first, then the outputs."""
    install_examples()
    names = sorted(_list_images(folder_paths.get_input_directory()), key=lambda x: x.count("/"))
    options = [*list_example_seeds(), *names[:_MAX_LISTED_FILES], *_list_output_images()]
    return list(dict.fromkeys(options))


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

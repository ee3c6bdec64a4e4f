"""klein's prompts and default settings. Importable without torch or diffusers."""

from ..errors import StyleFlowError
from .adapter import AdapterConfig

HIDDEN_SIZE_4B = 3072
LICENSE_9B = "FLUX.2 klein 9B is under the FLUX Non-Commercial License; klein 4B is Apache-2.0."

# klein tends to copy its reference, so the template limits the reference's role explicitly.
MATCH_TEMPLATE = (
    "Replace the garment in image 1 with a different garment to wear with it: {instruction}. "
    "Use every reference image only as a guide to style and palette, and leave its garment out. "
    "Show the new garment alone, whole and centred, from the front, as a studio product photo "
    "on a plain white background in soft, even light."
)
FINISH_TEMPLATE = (
    "Re-render image 1 as a sharp, high-resolution studio product photo of {instruction}. "
    "Keep its shape, length, colours, pattern and position exactly. "
    "Add realistic fabric texture, seams and stitching. "
    "Keep the plain background and the soft, even light."
)
EDIT_TEMPLATE = (
    "Change the garment in image 1 into {instruction}. Change only what that requires, and keep "
    "its other colours, fabric and details, its position, the background and the light."
)
DEFAULT_CONFIG = AdapterConfig(
    format_version=2,
    family="klein",
    base="FLUX.2 klein",
    sizes=((768, 1024),),
    steps=50,
    cfg=4.0,
    prompt_template=MATCH_TEMPLATE,
    reference_size=512,
)


class DistilledKleinConfig(AdapterConfig):
    """The config on the distilled variant, which takes no negative. No header stores this."""


def apply_variant_defaults(config: AdapterConfig, is_distilled: bool) -> AdapterConfig:
    """A config describes klein base. The distilled variant takes 4 steps without guidance."""
    if is_distilled and config.distilled:
        raise StyleFlowError("The adapter and klein are both distilled. Use it with klein base.")
    fields = dict(config, steps=4, cfg=1.0)
    return DistilledKleinConfig.model_validate(fields) if is_distilled else config

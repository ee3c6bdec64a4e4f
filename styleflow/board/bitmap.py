"""A page's image, held in the PDF's encoding, so that a board needs little more than its size."""

import io
import zlib
from dataclasses import dataclass

from PIL import Image, ImageOps

from ..images.preprocessing import STUDIO_GREY

_MAX_SIDE = 2048  # 275 dpi at the height of a 16:9 page


@dataclass(frozen=True)
class CompressedImage:
    size: tuple[int, int]
    jpeg: bytes
    alpha: bytes  # 8 bits a pixel, deflated

    @classmethod
    def encode(cls, image: Image.Image) -> "CompressedImage":
        image = image.convert("RGBA")
        if max(image.size) > _MAX_SIDE:
            image = ImageOps.contain(image, (_MAX_SIDE, _MAX_SIDE))
        alpha, rgb, jpeg = image.getchannel("A"), image.convert("RGB"), io.BytesIO()
        # A PDF viewer blends hidden pixels into the outline, and they can be extracted.
        rgb.paste(STUDIO_GREY, mask=alpha.point([255] + [0] * 255))
        rgb.save(jpeg, "JPEG", quality=92, subsampling=0)
        return cls(image.size, jpeg.getvalue(), zlib.compress(alpha.tobytes(), 3))

    def decode(self) -> Image.Image:
        image = Image.open(io.BytesIO(self.jpeg)).convert("RGB")
        image.putalpha(Image.frombytes("L", self.size, zlib.decompress(self.alpha)))
        return image

"""SigLIP embeddings of images and text."""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import torch
from PIL import Image

from ..images.preprocessing import composite_on_white
from ..images.tensors import images_to_tensor
from .hub import fetch_files, load_submodel, load_tokenizer

if TYPE_CHECKING:
    from transformers import SiglipTextModel, SiglipVisionModel

SIGLIP_MODEL_ID = "google/siglip-base-patch16-224"
_MODEL_FILES = ("config.json", "model.safetensors")
_PADDING_ID = 1
_shared_encoders = weakref.WeakValueDictionary[torch.device, "SiglipEncoder"]()


class SiglipEncoder:
    def __init__(self, device: torch.device, model_id: str = SIGLIP_MODEL_ID) -> None:
        self.device, self.model_id = device, model_id
        self.load_weights()

    @functools.cached_property
    def model(self) -> "SiglipVisionModel":
        from transformers import SiglipVisionModel  # slow to import, and most graphs never use it

        return load_submodel(SiglipVisionModel, fetch_files(self.model_id, *_MODEL_FILES))

    def load_weights(self) -> None:
        """Move the image model to `device`. The nodes leave that to ComfyUI."""
        self.model.to(self.device)

    @classmethod
    def get_shared(cls, device: torch.device) -> "SiglipEncoder":
        """Return the encoder that another object holds for `device`, or else load one."""
        encoder = _shared_encoders.get(device) or cls(device)
        _shared_encoders[device] = encoder
        return encoder

    @torch.no_grad()
    def embed_images(self, images: Sequence[Image.Image]) -> torch.Tensor:
        """Return L2-normalized [B, D] embeddings on the CPU."""
        self.load_weights()
        side = self.model.config.image_size
        opaque_images = map(composite_on_white, images)
        resized = [image.resize((side, side), Image.Resampling.BICUBIC) for image in opaque_images]
        pixels = images_to_tensor(resized).permute(0, 3, 1, 2).to(self.device) * 2 - 1
        return torch.nn.functional.normalize(self.model(pixels).pooler_output.float()).cpu()

    @functools.cached_property
    def _text_model(self) -> "SiglipTextModel":
        from transformers import SiglipTextModel

        return load_submodel(SiglipTextModel, fetch_files(self.model_id, *_MODEL_FILES))

    @functools.cached_property
    def embed_text(self) -> Callable[[str], torch.Tensor]:
        """Returns an L2-normalized [D] embedding. It is computed on the CPU, and cached."""
        return functools.lru_cache(256)(self._embed_text)

    @torch.no_grad()
    def _embed_text(self, text: str) -> torch.Tensor:
        length = self._text_model.config.max_position_embeddings
        ids = load_tokenizer(self.model_id, "tokenizer.json").encode(text.lower()).ids[:length]
        ids += [_PADDING_ID] * (length - len(ids))  # the model pools the last position
        embedding = self._text_model(torch.tensor([ids])).pooler_output
        return torch.nn.functional.normalize(embedding)[0]

"""Prompt SAM 2.1 on the CPU, where it holds no VRAM that ComfyUI would have to free."""

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from PIL import Image

from ..errors import StyleFlowError
from ..models.hub import fetch_files, load_submodel

if TYPE_CHECKING:
    from transformers import PreTrainedModel

SAM_MODEL_ID = "facebook/sam2.1-hiera-tiny"
BACKDROP_LABEL, OBJECT_LABEL, BOX_LABELS = 0, 1, [2, 3]  # of a point, and of two corners
_PIXEL_MEAN, _PIXEL_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Prediction(NamedTuple):
    logits: np.ndarray  # [N, side / 4, side / 4], three masks for each ambiguous prompt
    confidence: np.ndarray  # [N], the predicted IoU

    @property
    def quality(self) -> np.ndarray:
        """The confidence, times the stability of the mask's area as its threshold changes."""
        inner, outer = ((self.logits > threshold).sum(axis=(1, 2)) for threshold in (1, -1))
        return self.confidence * inner / outer.clip(min=1)


@functools.cache
def load_sam() -> "PreTrainedModel":
    try:
        from transformers import Sam2Model

        directory = fetch_files(SAM_MODEL_ID, "config.json", "model.safetensors")
        return load_submodel(Sam2Model, directory)
    except StyleFlowError:
        raise
    except Exception as error:  # an old transformers, or any of its errors for a damaged file
        raise StyleFlowError(
            f"{SAM_MODEL_ID} could not be loaded ({error}). Update transformers to 4.56 or later, "
            "or download the model again."
        ) from None


class EncodedImage:
    """An image at `side` x `side`. Encoding at SAM's own 1,024 takes four times as long as 512."""

    def __init__(self, image: Image.Image, side: int) -> None:
        self._model, self._side = load_sam(), side
        resized = image.resize((side, side), Image.Resampling.BICUBIC)
        pixels = torch.from_numpy((np.asarray(resized) / 255 - _PIXEL_MEAN) / _PIXEL_STD)
        self._model.backbone_feature_sizes = [(side // stride,) * 2 for stride in (4, 8, 16)]
        self._embeddings = self._model.get_image_embeddings(pixels.float().permute(2, 0, 1)[None])

    @torch.no_grad()
    def predict_masks(
        self, points: list, labels: list[int], is_ambiguous: bool = True
    ) -> Prediction:
        """Each item of `points` is a prompt: one (x, y) from 0 to 1 for each of SAM's `labels`."""
        self._model.prompt_encoder.input_image_size = self._side
        self._model.prompt_encoder.image_embedding_size = (self._side // 16,) * 2
        output = self._model(
            image_embeddings=self._embeddings,
            input_points=self._side * torch.tensor(np.array([points])).float(),
            input_labels=torch.tensor([[labels] * len(points)]),
            multimask_output=is_ambiguous,
        )
        return Prediction(
            output.pred_masks[0].flatten(0, 1).numpy(), output.iou_scores.flatten().numpy()
        )

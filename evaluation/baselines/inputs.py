"""Hold the pairs' images and instruction embeddings in memory, and build batches from them."""

import itertools
from collections.abc import Collection, Sequence

import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm
from transformers import AutoModel

from styleflow.data.pair import Pair
from styleflow.errors import StyleFlowError
from styleflow.images.io import load_image
from styleflow.images.preprocessing import composite_on_white
from styleflow.images.tensors import images_to_tensor
from styleflow.models import hub
from styleflow.storage.files import get_cache_directory
from styleflow.storage.hashing import hash_values
from styleflow.storage.tensor_cache import TensorCache

from .config import BaselineSpec

MAX_IMAGES = 200_000  # 10 GB at 128x128
_TEXT_BATCH_SIZE = 32

Example = tuple[Pair, str]  # with one of its instructions, or an empty one


class BatchBuilder:
    def __init__(
        self, pairs: Sequence[Pair], spec: BaselineSpec, text_encoder: str, device: torch.device
    ) -> None:
        paths = dict.fromkeys(path for pair in pairs for path in (pair.seed, pair.target))
        if len(paths) > MAX_IMAGES:
            raise StyleFlowError(
                f"The data has {len(paths):,} images, and a baseline holds at most "
                f"{MAX_IMAGES:,} in memory. Use a subset."
            )
        texts = {"", *(text for pair in pairs for text in pair.get_instructions().values())}
        self._device, self._embeddings = device, dict.fromkeys(texts, torch.zeros(0))
        if spec.reads_text:
            self._embeddings = _embed_texts(texts, text_encoder, device)
        self.text_width = len(self._embeddings[""])
        progress = tqdm(paths, "Loading images", disable=None, leave=False)
        self._images = {path: _load_square(path, spec.side) for path in progress}

    def build_batch(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the seeds, the text embeddings and the targets."""
        seeds = self._stack_images([pair.seed for pair, _ in examples])
        text = torch.stack([self._embeddings[text] for _, text in examples]).to(self._device)
        return seeds, text, self._stack_images([pair.target for pair, _ in examples])

    def _stack_images(self, paths: list[str]) -> Tensor:
        pixels = images_to_tensor([self._images[path] for path in paths])
        return pixels.to(self._device).permute(0, 3, 1, 2) * 2 - 1


def _load_square(path: str, side: int) -> Image.Image:
    return composite_on_white(load_image(path, side)).resize((side, side), Image.Resampling.BICUBIC)


@torch.no_grad()
def _embed_texts(texts: Collection[str], model_id: str, device: torch.device) -> dict[str, Tensor]:
    """Return pooled embeddings, standardized so that their scale does not depend on the encoder."""
    cache = TensorCache(get_cache_directory() / "baseline-texts", memory_fallback=True)
    keys = {text: hash_values(model_id, text) for text in sorted(texts)}
    if missing := [text for text, key in keys.items() if key not in cache]:
        directory = hub.fetch_files(model_id, "config.json", "model.safetensors")
        model = hub.load_submodel(AutoModel, directory).text_model.to(device)
        tokenizer = hub.load_tokenizer(model_id, "tokenizer.json")
        length = model.config.max_position_embeddings
        tokenizer.enable_truncation(length)
        batches = list(itertools.batched(missing, _TEXT_BATCH_SIZE, strict=False))
        for batch in tqdm(batches, "Encoding instructions", disable=None, leave=False):
            rows = [tokenizer.encode(text.lower()).ids for text in batch]
            ids = [row + row[-1:] * (length - len(row)) for row in rows]  # both pad with their EOS
            pooled = model(torch.tensor(ids, device=device)).pooler_output
            cache.add(dict(zip(map(keys.__getitem__, batch), pooled, strict=True)))
        cache.flush()
    embeddings = torch.stack([cache[key] for key in keys.values()])
    embeddings -= embeddings.mean(dim=0)
    return dict(zip(keys, embeddings / embeddings.std().clamp(min=1e-6), strict=True))

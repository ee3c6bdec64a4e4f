"""Decode every image of a dataset once, to validate it and to find near-duplicates."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from ..errors import StyleFlowError
from ..images.fingerprint import create_thumbnail
from ..images.io import load_image
from ..images.segmentation import segment_garment
from ..images.signature import compute_signature, find_nearest_signatures
from ..storage.hashing import hash_file
from .image_paths import is_url

_NEIGHBOUR_COUNT = 4
# Wider than match_signatures', so that a split never separates what the evaluation would match.
_TOLERANCE = 0.05
_MIN_LOAD_SIDE = 256
_CHUNK_SIZE = 1024


@dataclass(slots=True)
class ImageInfo:
    digest: str  # of the file's bytes
    aspect_ratio: float  # width / height
    signature: bytes
    backdrop: bytes  # RGB
    has_alpha: bool


def scan_images(paths: Sequence[str]) -> tuple[dict[str, ImageInfo], dict[str, str]]:
    """Return, by path, the info of each readable image and the error message of each other."""
    images, errors = {}, {}
    progress = tqdm(total=len(paths), desc="Checking images", delay=2, disable=None, leave=False)
    with ThreadPoolExecutor() as pool, progress:
        for start in range(0, len(paths), _CHUNK_SIZE):
            chunk = paths[start : start + _CHUNK_SIZE]
            for path, future in [(path, pool.submit(_read_image_info, path)) for path in chunk]:
                try:
                    images[path] = future.result()
                except StyleFlowError as error:
                    errors[path] = str(error)
            progress.update(len(chunk))
    return images, errors


def find_near_duplicates(images: Iterable[ImageInfo]) -> list[tuple[str, str]]:
    """Return the digest pairs of different files that are the same image, re-encoded or resized."""
    signature_by_digest = {info.digest: info.signature for info in images}
    digests, signatures = list(signature_by_digest), list(signature_by_digest.values())
    index_pairs = find_nearest_signatures(signatures, signatures, _NEIGHBOUR_COUNT, _TOLERANCE)
    return [(digests[i], digests[j]) for i, j in index_pairs if i != j]


def _read_image_info(path: str) -> ImageInfo:
    if not path:
        raise StyleFlowError("the image path is empty.")
    if is_url(path):
        raise StyleFlowError(f"{path} is a URL. Download it to images/, beside the table.")
    image = load_image(path, _MIN_LOAD_SIDE)
    if image.mode == "RGBA" and np.asarray(image)[..., 3].max() < 128:
        raise StyleFlowError(f"{path} is fully transparent. Export it again with its garment.")
    thumbnail = create_thumbnail(image)
    _, backdrop = segment_garment(thumbnail)
    return ImageInfo(
        digest=hash_file(path),
        aspect_ratio=image.width / image.height,
        signature=compute_signature(thumbnail),
        backdrop=backdrop.round().astype(np.uint8).tobytes(),
        has_alpha=image.mode == "RGBA",
    )

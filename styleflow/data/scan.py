"""Decode every image of a dataset once, to validate it and to find near-duplicates."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from tqdm import tqdm

from ..errors import StyleFlowError
from ..images import fingerprint
from ..images.io import load_image
from ..images.segmentation import segment_garment
from ..images.signature import compute_signature
from ..storage.hashing import hash_file
from .image_paths import is_url

_NEIGHBOUR_COUNT = 4
_MIN_LOAD_SIDE = 256
_CHUNK_SIZE = 1024


@dataclass(slots=True)
class ImageInfo:
    digest: str  # of the file's bytes
    aspect_ratio: float  # width / height
    fingerprint: bytes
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


def find_near_duplicates(images: dict[str, ImageInfo]) -> list[tuple[str, str]]:
    """Return the digest pairs of different files that are the same image, re-encoded or resized."""
    paths = list({info.digest: path for path, info in images.items()}.values())
    if len(paths) < 2:
        return []
    buffer = b"".join(images[path].fingerprint for path in paths)
    fingerprints = np.frombuffer(buffer, np.uint8).reshape(len(paths), -1)
    # The Euclidean distance ranks a copy first; the maximum difference ties among white garments.
    max_distance = fingerprint.FINGERPRINT_TOLERANCE * fingerprints.shape[1] ** 0.5
    distances, neighbours = KDTree(fingerprints).query(
        fingerprints, _NEIGHBOUR_COUNT, distance_upper_bound=max_distance, workers=-1
    )
    rows, columns = np.nonzero(np.isfinite(distances))
    index_pairs = zip(rows, neighbours[rows, columns], strict=True)
    duplicates = []
    for i, j in sorted({(min(i, j), max(i, j)) for i, j in index_pairs if i != j}):
        difference = np.abs(fingerprints[i].astype(int) - fingerprints[j]).max()
        if difference > fingerprint.FINGERPRINT_TOLERANCE:
            continue
        first, second = load_image(paths[i], _MIN_LOAD_SIDE), load_image(paths[j], _MIN_LOAD_SIDE)
        if fingerprint.is_near_duplicate(first, second):
            duplicates.append((images[paths[i]].digest, images[paths[j]].digest))
    return duplicates


def _read_image_info(path: str) -> ImageInfo:
    if not path:
        raise StyleFlowError("the image path is empty.")
    if is_url(path):
        raise StyleFlowError(f"{path} is a URL. Download it to images/, beside the table.")
    image = load_image(path, _MIN_LOAD_SIDE)
    if image.mode == "RGBA" and np.asarray(image)[..., 3].max() < 128:
        raise StyleFlowError(f"{path} is fully transparent. Export it again with its garment.")
    thumbnail = fingerprint.create_thumbnail(image)
    _, backdrop = segment_garment(thumbnail)
    return ImageInfo(
        digest=hash_file(path),
        aspect_ratio=image.width / image.height,
        fingerprint=fingerprint.compute_fingerprint(thumbnail).tobytes(),
        signature=compute_signature(thumbnail),
        backdrop=backdrop.round().astype(np.uint8).tobytes(),
        has_alpha=image.mode == "RGBA",
    )

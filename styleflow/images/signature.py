"""A signature that identifies a re-encoded or resized image, and cannot be turned back into it.

It is a random projection of a thumbnail's 3,072 values to 64, which approximately preserves
Euclidean distances. Adapters store signatures, so the computation must never change.
"""

import functools
import hashlib
from collections.abc import Sequence

import numpy as np

_LENGTH = 64
_DTYPE = np.dtype("<f2")
SIGNATURE_BYTES = _LENGTH * _DTYPE.itemsize
_SIDE = 32
_VALUE_COUNT = _SIDE * _SIDE * 3
# YCbCr with chroma scaled by 1/4, because most of JPEG's error is in the chroma.
_COLOUR_MATRIX = np.array([[0.299, 0.587, 0.114], [-0.042, -0.083, 0.125], [0.125, -0.105, -0.02]])
# The RMS error allowed, in 8-bit levels, and as a fraction of the image's contrast.
_ABSOLUTE_TOLERANCE, _RELATIVE_TOLERANCE = 0.8, 0.02


def compute_signature(thumbnail: np.ndarray) -> bytes:
    """Project the [64, 64, 3] result of `create_thumbnail`."""
    pixels = thumbnail.reshape(_SIDE, 2, _SIDE, 2, 3).mean(axis=(1, 3)) @ _COLOUR_MATRIX.T
    pixels[..., 0] -= pixels[..., 0].mean()
    projection = _create_projection_matrix() @ pixels.ravel()
    return projection.astype(_DTYPE).tobytes()


def find_nearest_signatures(
    queries: Sequence[bytes], references: Sequence[bytes], count: int, relative_tolerance: float
) -> list[tuple[int, int]]:
    """Return (query index, reference index) for up to `count` near-duplicates of each query."""
    from scipy.spatial import KDTree  # a slow import, which most commands do not need

    vectors = _stack_signatures(queries)
    tolerances = _ABSOLUTE_TOLERANCE + relative_tolerance * np.linalg.norm(vectors, axis=1)
    distances, indices = KDTree(_stack_signatures(references)).query(
        vectors, range(1, count + 1), distance_upper_bound=tolerances.max(initial=0), workers=-1
    )
    rows, columns = np.nonzero(distances < tolerances[:, None])
    return list(zip(rows.tolist(), indices[rows, columns].tolist(), strict=True))


def match_signatures(queries: Sequence[bytes], references: Sequence[bytes]) -> list[bool]:
    """Return whether each of `queries` is a near-duplicate of any of `references`."""
    matches = dict(find_nearest_signatures(queries, references, 1, _RELATIVE_TOLERANCE))
    return [index in matches for index in range(len(queries))]


def _stack_signatures(signatures: Sequence[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(signatures), _DTYPE).reshape(-1, _LENGTH).astype(float)


@functools.cache
def _create_projection_matrix() -> np.ndarray:
    # A hash function gives the same bits in every NumPy version; a random generator may not.
    random_bytes = hashlib.shake_128(b"styleflow").digest(_LENGTH * _VALUE_COUNT // 8)
    bits = np.unpackbits(np.frombuffer(random_bytes, np.uint8)).reshape(_LENGTH, _VALUE_COUNT)
    return (2.0 * bits - 1) / (_SIDE * _LENGTH**0.5)

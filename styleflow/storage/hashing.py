"""Content digests: the first 128 bits of SHA-256, in hexadecimal."""

import hashlib
from pathlib import Path

from PIL import Image


def hash_values(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def hash_file(path: str | Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.hexdigest()[:32]


def hash_pixels(image: Image.Image) -> str:
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()[:32]

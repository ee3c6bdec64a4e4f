"""The record of the targets that an adapter was trained on, which evaluation must not score.

It is stored in the adapter's header, and contains no file names and no pixels.
"""

import base64
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..adapter.serialization import read_header
from ..errors import StyleFlowError
from ..images.signature import SIGNATURE_BYTES, match_signatures
from .discovery import SPLIT_FILENAME
from .scan import ImageInfo, scan_images
from .table_reader import read_rows

RUN_METADATA_FILENAME = "run.json"
_HEADER_KEY = "styleflow_training_targets"
_DIGEST_BYTES = 16
_MAX_HEADER_SIGNATURES = 400_000  # 68 MB; safetensors limits a header to 100 MB


@dataclass(frozen=True)
class TrainingTargets:
    digests: frozenset[str] = frozenset()
    signatures: frozenset[bytes] = frozenset()

    @classmethod
    def from_images(cls, images: Iterable[ImageInfo]) -> "TrainingTargets":
        signature_by_digest = {info.digest: info.signature for info in images}
        return cls(frozenset(signature_by_digest), frozenset(signature_by_digest.values()))

    def merge(self, other: "TrainingTargets") -> "TrainingTargets":
        return TrainingTargets(self.digests | other.digests, self.signatures | other.signatures)

    def find_matches(self, images: Mapping[str, ImageInfo]) -> set[str]:
        """Return the keys of the images that are a training target, or a near-duplicate of one."""
        queries = [info.signature for info in images.values()]
        matches = match_signatures(queries, list(self.signatures))
        return {
            path
            for (path, info), is_near_duplicate in zip(images.items(), matches, strict=True)
            if is_near_duplicate or info.digest in self.digests
        }

    def to_header(self) -> dict[str, str]:
        record = {
            "digests": _encode_items(map(bytes.fromhex, sorted(self.digests))),
            "signatures": _encode_items(sorted(self.signatures)[:_MAX_HEADER_SIGNATURES]),
        }
        return {_HEADER_KEY: json.dumps(record)}


def load_training_targets(adapter_path: Path) -> TrainingTargets | None:
    """Read the adapter's header or, for release 0.1.0, its run directory. None if unknown."""
    if text := read_header(adapter_path).get(_HEADER_KEY):
        return _parse_record(text, adapter_path)
    run_directory = find_run_directory(adapter_path)
    return _read_split_file(run_directory / SPLIT_FILENAME) if run_directory else None


def find_run_directory(adapter_path: Path) -> Path | None:
    """A run's final adapter is in its directory, and a checkpoint's is two levels below."""
    for directory in adapter_path.resolve().parents[:3]:
        if all((directory / name).is_file() for name in (RUN_METADATA_FILENAME, SPLIT_FILENAME)):
            return directory
    return None


def _parse_record(text: str, adapter_path: Path) -> TrainingTargets:
    try:
        record = json.loads(text)
        digests = _decode_items(record["digests"], _DIGEST_BYTES)
        signatures = _decode_items(record["signatures"], SIGNATURE_BYTES)
    except (ValueError, KeyError, TypeError) as error:
        raise StyleFlowError(
            f"{adapter_path} has an invalid {_HEADER_KEY} header ({error!r}). Export it again."
        ) from None
    return TrainingTargets(frozenset(digest.hex() for digest in digests), frozenset(signatures))


def _read_split_file(path: Path) -> TrainingTargets:
    """The file has only digests, so signatures come from the images that are still unchanged."""
    rows = (row for _, row in read_rows(path, ("target", "target_digest", "split")))
    digests = {row["target"]: row["target_digest"] for row in rows if row["split"] == "train"}
    images, _ = scan_images(list(digests))
    signatures = (info.signature for key, info in images.items() if info.digest == digests[key])
    return TrainingTargets(frozenset(digests.values()), frozenset(signatures))


def _encode_items(items: Iterable[bytes]) -> str:
    return base64.b64encode(b"".join(items)).decode("ascii")


def _decode_items(text: str, item_size: int) -> list[bytes]:
    buffer = base64.b64decode(text, validate=True)
    if len(buffer) % item_size:
        raise ValueError(f"{len(buffer)} bytes is not a multiple of {item_size}")
    return [buffer[start : start + item_size] for start in range(0, len(buffer), item_size)]

"""The protocol that results.json records: every setting and constant that affects a score."""

import importlib.metadata

from .config import ScoringConfig
from .metrics.features import DECODE_SIDE
from .metrics.functional import KID_MAX_SUBSET_SIZE, KID_SUBSET_COUNT

# These fields only locate weights. Runs are compared by the weights' digests instead.
WEIGHT_FIELDS = ("inception_weights", "alexnet_weights", "clip_weights", "siglip")
_METRICS_VERSION = 1  # increment when a change to the code alters a metric's value
_LIBRARIES = (
    "torch",
    "transformers",
    "torchmetrics",
    "torch-fidelity",
    "lpips",
    "open-clip-torch",
    "pillow",
)


def record_protocol(config: ScoringConfig) -> dict[str, object]:
    return config.model_dump(mode="json") | {
        "fid_reference": config.resolve_fid_reference(),
        "kid_subset_count": KID_SUBSET_COUNT,
        "kid_max_subset_size": KID_MAX_SUBSET_SIZE,
        "decode_side": DECODE_SIDE,
        "metrics_version": _METRICS_VERSION,
    }


def get_library_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _LIBRARIES}

"""The protocol that results.json records: every setting and constant that affects a score."""

import importlib.metadata

from .config import ScoringConfig
from .metrics.features import DECODE_SIDE
from .metrics.functional import KID_MAX_SUBSET_SIZE, KID_SUBSET_COUNT
from .schema import Results

# These fields only locate weights. Runs are compared by the weights' digests instead.
WEIGHT_FIELDS = ("inception_weights", "alexnet_weights", "clip_weights", "siglip")
_METRICS_VERSION = 1  # increment when a change to the code alters a metric's value
# The first release's values of the keys that it did not record.
_UNRECORDED_VALUES = {
    "fid_resize": "antialias",
    "kid_subset_count": 100,
    "kid_max_subset_size": 100,
    "decode_side": 1024,
    "metrics_version": 1,
}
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


def load_protocol(results: Results) -> dict[str, object]:
    return _UNRECORDED_VALUES | results["protocol"]


def get_library_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _LIBRARIES}

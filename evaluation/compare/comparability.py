"""Reject runs whose protocols differ, and list the other differences that affect their scores."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from styleflow.errors import StyleFlowError
from styleflow.storage.hashing import hash_values

from ..config import ScoringConfig
from ..protocol import WEIGHT_FIELDS, record_protocol
from ..results import StoredRun

# A protocol key with one of these prefixes affects only the metrics of that backbone.
_BACKBONE_BY_KEY_PREFIX = {"fid": "inception", "kid": "inception", "lpips": "alexnet"}

Settings = dict[str, object]  # by name. A run omits those that do not apply to it.


def check_comparable(runs: Mapping[str, StoredRun]) -> None:
    for get_settings, remedy in (
        (_get_protocol, "Rerun one evaluation with the other's value; its images are reused."),
        (_get_data_digests, "Pass --shared -o DIR to rescore the shared items."),
    ):
        if differences := _describe_differences(runs, get_settings):
            raise StyleFlowError(f"{differences[0]} {remedy}")


def list_setting_differences(runs: Mapping[str, StoredRun], dataset: str) -> list[str]:
    """Describe the differences that are a method's own choice, or that affect only rounding."""
    return _describe_differences(runs, lambda run: _get_method_settings(run, dataset))


def _describe_differences(
    runs: Mapping[str, StoredRun], get_settings: Callable[[StoredRun], Settings]
) -> list[str]:
    values_by_setting: dict[str, dict[str, str]] = defaultdict(dict)
    for method, run in runs.items():
        for setting, value in get_settings(run).items():
            values_by_setting[setting][method] = str(value)
    return [
        f"The runs differ in {setting} ({'; '.join(map(': '.join, values.items()))})."
        for setting, values in values_by_setting.items()
        if len(set(values.values())) > 1
    ]


def _get_protocol(run: StoredRun) -> Settings:
    results, settings = run.results, Settings()
    for key in record_protocol(ScoringConfig()) | results["protocol"]:
        backbone = _BACKBONE_BY_KEY_PREFIX.get(key.split("_")[0])
        if key not in WEIGHT_FIELDS and (not backbone or backbone in results["weights"]):
            settings[key] = results["protocol"].get(key, "not recorded")
    if generator := results["generator"]:
        settings["noise policy"] = generator["noise"]
    digests = results.get("weight_digests", results["weights"])
    return settings | {f"the {name} weights": digest for name, digest in digests.items()}


def _get_data_digests(run: StoredRun) -> Settings:
    settings = Settings()
    for dataset, summary in run.results["datasets"].items():
        settings[f"the items of {dataset}"] = f"{summary['items']}, digest {summary['items_key']}"
        if count := summary["fid_reference"]:
            digest = summary.get("fid_reference_key", "not recorded")
            settings[f"the FID reference images of {dataset}"] = f"{count}, digest {digest}"
        for label, row in summary["rows"].items():
            if row["kind"] == "plain":
                items_key = row.get("items_key", summary["items_key"])
                digest = hash_values(items_key, run.instructions.get((dataset, label)))
                settings[f"the {label} instructions of {dataset}"] = f"digest {digest}"
    return settings


def _get_method_settings(run: StoredRun, dataset: str) -> Settings:
    results = run.results
    settings: Settings = dict(results["versions"])
    if device := results.get("device"):
        settings["scoring device"] = device
    if image_formats := results["datasets"][dataset].get("image_formats"):
        settings["image format"] = ", ".join(image_formats)
    generator = results["generator"] or {}
    settings |= {key: generator[key] for key in ("noise_seed", "strength") if key in generator}
    if isinstance(options := generator.get("options"), dict):
        settings |= {key: "default" if value is None else value for key, value in options.items()}
    return settings

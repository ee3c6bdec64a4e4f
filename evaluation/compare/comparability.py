"""Reject runs whose protocols differ, and list the other differences that affect their scores."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from styleflow.errors import StyleFlowError

from ..protocol import WEIGHT_FIELDS
from ..results import StoredRun
from ..schema import Results

# A protocol key with one of these prefixes affects only the metrics of that backbone.
_BACKBONE_BY_KEY_PREFIX = {"fid": "inception", "kid": "inception", "lpips": "alexnet"}
_RESCORE_REMEDY = "Rerun one evaluation with the other's value; its images are reused."
_SHARED_REMEDY = "Pass --shared -o DIR to rescore the shared items."


def check_comparable(runs: Sequence[StoredRun]) -> None:
    for first, second in itertools.combinations(runs, 2):
        mismatches = itertools.chain(
            _find_protocol_mismatches(first.results, second.results),
            _find_weight_mismatches(first.results, second.results),
            _find_data_mismatches(first, second),
        )
        if mismatch := next(mismatches, None):
            raise StyleFlowError(f"{first.directory} and {second.directory} {mismatch}")


def list_setting_differences(runs: Mapping[str, StoredRun], dataset: str) -> list[str]:
    """Describe the differences that are a method's own choice, or that affect only rounding."""
    values_by_setting: dict[str, dict[str, object]] = {}
    for method, run in runs.items():
        for setting, value in _get_settings(run.results, dataset).items():
            values_by_setting.setdefault(setting, {})[method] = value
    notes = []
    for setting, values in values_by_setting.items():
        if len(set(map(str, values.values()))) > 1:
            listing = "; ".join(f"{method}: {value}" for method, value in values.items())
            notes.append(f"The runs differ in {setting} ({listing}).")
    return notes


def _get_settings(results: Results, dataset: str) -> dict[str, object]:
    settings: dict[str, object] = dict(results["versions"])
    if device := results.get("device"):
        settings["scoring device"] = device
    if image_formats := results["datasets"][dataset].get("image_formats"):
        settings["image format"] = ", ".join(image_formats)
    generator = results["generator"] or {}
    settings |= {key: generator[key] for key in ("noise_seed", "strength") if key in generator}
    if isinstance(options := generator.get("options"), dict):
        settings |= {key: "default" if value is None else value for key, value in options.items()}
    return settings


def _find_protocol_mismatches(first: Results, second: Results) -> Iterator[str]:
    first_protocol, second_protocol = dict(first["protocol"]), dict(second["protocol"])
    if first["generator"] and second["generator"]:
        first_protocol["noise"] = first["generator"]["noise"]
        second_protocol["noise"] = second["generator"]["noise"]
    shared_backbones = first["weights"].keys() & second["weights"].keys()
    for key in first_protocol | second_protocol:
        backbone = _BACKBONE_BY_KEY_PREFIX.get(key.split("_")[0])
        if key in WEIGHT_FIELDS or (backbone and backbone not in shared_backbones):
            continue
        first_value, second_value = (
            p.get(key, "not recorded") for p in (first_protocol, second_protocol)
        )
        if first_value != second_value:
            difference = f"{key} is {first_value} and {second_value}"
            yield f"differ in protocol: {difference}. {_RESCORE_REMEDY}"


def _find_weight_mismatches(first: Results, second: Results) -> Iterator[str]:
    for backbone in sorted(first["weights"].keys() & second["weights"].keys()):
        ids = [run.get("weight_digests", run["weights"])[backbone] for run in (first, second)]
        if ids[0] != ids[1]:
            names = f"{first['weights'][backbone]} and {second['weights'][backbone]}"
            yield f"differ in weights: {backbone} is {names}, of other digests. {_RESCORE_REMEDY}"


def _find_data_mismatches(first: StoredRun, second: StoredRun) -> Iterator[str]:
    for dataset in sorted(first.results["datasets"].keys() & second.results["datasets"].keys()):
        summaries = [run.results["datasets"][dataset] for run in (first, second)]
        if len({summary["items_key"] for summary in summaries}) > 1:
            counts = " and ".join(str(summary["items"]) for summary in summaries)
            yield f"have different items of {dataset} ({counts}). {_SHARED_REMEDY}"
        fid_keys = {s.get("fid_reference_key", s["fid_reference"]) for s in summaries}
        if len(fid_keys) > 1 and all(summary["fid_reference"] for summary in summaries):
            counts = " and ".join(str(summary["fid_reference"]) for summary in summaries)
            yield f"have different FID reference images of {dataset} ({counts}). {_SHARED_REMEDY}"
        for label, row in summaries[0]["rows"].items():
            if row["kind"] != "plain" or label not in summaries[1]["rows"]:
                continue
            item_keys = {s["rows"][label].get("items_key", s["items_key"]) for s in summaries}
            key = dataset, label
            if len(item_keys) > 1 or first.instructions.get(key) != second.instructions.get(key):
                yield f"have different {label} instructions for {dataset}. {_SHARED_REMEDY}"

"""The stages of an evaluation: plan, generate, score and report."""

from pathlib import Path

from styleflow.data.discovery import find_tables
from styleflow.errors import StyleFlowError
from styleflow.runtime.devices import select_device
from styleflow.scoring.compatibility import load_head
from styleflow.storage.files import lock_on_main_process
from styleflow.storage.outputs import check_outputs
from styleflow.storage.tables import write_rows

from .config import EvaluationConfig
from .metrics.backbones import load_backbones
from .metrics.features import FeatureCache
from .planning import plan_splits
from .protocol import get_library_versions, record_protocol
from .report import write_report
from .results import OUTPUT_KIND, REPORT_FILE, RESULTS_FILE, list_result_files, save_results
from .schema import Results
from .scoring import SplitScorer
from .splits import EvaluationSplit
lazy from .generation import generate_missing_images  # imports diffusers, unused by --generated

_LIST_FILE = "to-generate.csv"
_LIST_COLUMNS = ("dataset", "level", "seed", "instruction", "file")


def run_evaluation(config: EvaluationConfig) -> None:
    if config.batch_size < 1:
        raise StyleFlowError(f"--batch-size must be at least 1, got {config.batch_size}.")
    list_path = config.output / _LIST_FILE
    outputs = [list_path] if config.export_list else list_result_files(config.output)
    check_outputs(outputs, OUTPUT_KIND, [*config.data, *find_tables(config.data)], config.overwrite)
    load_head(config.model_args.score)  # rejects an invalid file before any generation
    with lock_on_main_process(config.output) as is_main_process:
        splits = plan_splits(config, is_main_process)
        if config.export_list:
            _export_generation_list(list_path, splits)
            return
        settings = None if config.generated else generate_missing_images(config, splits)
        if is_main_process:
            _print_summary(score_images(config, splits, settings))
            print(f"Wrote {config.output / RESULTS_FILE} and {config.output / REPORT_FILE}")


def score_images(
    config: EvaluationConfig, splits: list[EvaluationSplit], generator: dict[str, object] | None
) -> Results:
    """Score existing images, and write the results, with the `generator` settings, and a report."""
    root, fid_mode = config.generated or config.output, config.scoring.resolve_fid_reference()
    for split in splits:
        for condition in split.conditions:
            split.find_images(root, condition)  # report a missing file before any backbone loads
    device = select_device(config.model_args.device)
    backbones = load_backbones(config.metrics, config.scoring, device)
    head = load_head(config.model_args.score)
    features, summaries, scored_splits = FeatureCache(backbones), {}, []
    for split in splits:
        scorer = SplitScorer(split, features, fid_mode, {*config.metrics, *config.extras}, head)
        summaries[split.dataset], scores = scorer.score_conditions(root)
        scored_splits.append((split, scores))
    results = Results(
        name=config.name or config.output.resolve().name,
        pictures="." if root == config.output else str(root.resolve()),
        generator=generator,
        metrics=config.metrics,
        protocol=record_protocol(config.scoring),
        weights=backbones.weights,
        weight_digests=backbones.weight_digests,
        compatibility_digest=head.digest,
        versions=get_library_versions(),
        device=device.type,
        not_computed=backbones.not_computed,
        datasets=summaries,
    )
    save_results(config.output, results, scored_splits)
    write_report(config.output, results, scored_splits)
    return results


def _print_summary(results: Results) -> None:
    for metric, reason in results["not_computed"].items():
        print(f"{metric} was not computed. {reason}")
    for dataset, summary in results["datasets"].items():
        for line in summary["notes"] + [f"{entry['text']}." for entry in summary["verdict"]]:
            print(f"{dataset}: {line}")


def _export_generation_list(path: Path, splits: list[EvaluationSplit]) -> None:
    rows = [
        {
            "dataset": split.dataset,
            "level": condition.level or "",
            "seed": pair.seed,
            "instruction": condition.get_instruction(pair),
            "file": split.get_image_path(Path(), condition, pair).as_posix(),
        }
        for split in splits
        for condition in split.conditions
        for pair in split.get_items(condition)
    ]
    write_rows(path, _LIST_COLUMNS, rows, OUTPUT_KIND)
    for split in splits:
        for note in split.describe_omissions():
            print(f"{split.dataset}: {note}")
    print(f"Wrote {path}. Save each image as DIR/<file>, then score with --generated DIR.")

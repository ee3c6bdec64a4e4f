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
from .planning import create_plan
from .protocol import get_library_versions, record_protocol
from .report import write_report
from .results import OUTPUT_KIND, REPORT_FILE, RESULTS_FILE, list_result_files, save_results
from .schema import Results
from .scoring import SplitScorer
from .splits import EvaluationPlan
lazy from .generation import generate_missing_images  # imports diffusers, unused by --generated

_LIST_FILE = "to-generate.csv"
_LIST_COLUMNS = ("dataset", "level", "seed", "instruction", "file")


def run_evaluation(config: EvaluationConfig) -> None:
    if config.batch_size < 1:
        raise StyleFlowError(f"--batch-size must be at least 1, got {config.batch_size}.")
    _check_output_files(config)
    load_head(config.model_args.score)  # rejects an invalid file before any generation
    with lock_on_main_process(config.output) as is_main_process:
        plan = create_plan(config, is_main_process)
        if config.export_list:
            _export_generation_list(config.output / _LIST_FILE, plan)
            return
        generator_settings = None if config.generated else generate_missing_images(config, plan)
        if is_main_process:
            _print_summary(score_images(config, plan, generator_settings))
            print(f"Wrote {config.output / RESULTS_FILE} and {config.output / REPORT_FILE}")


def score_images(
    config: EvaluationConfig, plan: EvaluationPlan, generator_settings: dict[str, object] | None
) -> Results:
    """Score existing images, and write the results and the report to `config.output`."""
    root, fid_mode = config.generated or config.output, config.scoring.resolve_fid_reference()
    for split, conditions in plan:
        for condition in conditions:
            split.find_images(root, condition)  # report a missing file before any backbone loads
    device = select_device(config.model_args.device)
    backbones = load_backbones(config.metrics, config.scoring, device)
    head = load_head(config.model_args.score)
    features, summaries, scored_splits = FeatureCache(backbones), {}, []
    for split, conditions in plan:
        scorer = SplitScorer(split, features, fid_mode, {*config.metrics, *config.extras}, head)
        summaries[split.dataset], scores = scorer.score_conditions(root, conditions)
        scored_splits.append((split, scores))
    results = Results(
        name=config.name or config.output.resolve().name,
        pictures="." if root == config.output else str(root.resolve()),
        generator=generator_settings,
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


def _check_output_files(config: EvaluationConfig) -> None:
    outputs = (
        [config.output / _LIST_FILE] if config.export_list else list_result_files(config.output)
    )
    inputs = [*config.data, *find_tables(config.data)]
    check_outputs(outputs, OUTPUT_KIND, inputs, config.overwrite)


def _print_summary(results: Results) -> None:
    for metric, reason in results["not_computed"].items():
        print(f"{metric} was not computed. {reason}")
    for dataset, summary in results["datasets"].items():
        for line in summary["notes"] + [f"{entry['text']}." for entry in summary["verdict"]]:
            print(f"{dataset}: {line}")


def _export_generation_list(path: Path, plan: EvaluationPlan) -> None:
    rows = [
        {
            "dataset": split.dataset,
            "level": condition.level or "",
            "seed": pair.seed,
            "instruction": condition.get_instruction(pair),
            "file": split.get_image_path(Path(), condition, pair).as_posix(),
        }
        for split, conditions in plan
        for condition in conditions
        for pair in split.get_items(condition)
    ]
    write_rows(path, _LIST_COLUMNS, rows, OUTPUT_KIND)
    for split, conditions in plan:
        for note in split.describe_omissions(conditions):
            print(f"{split.dataset}: {note}")
    print(f"Wrote {path}. Save each image as DIR/<file>, then score with --generated DIR.")

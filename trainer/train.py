"""Validate a run's inputs, train, and export the adapter."""

import importlib.util
import sys
from pathlib import Path

from styleflow.data.dataset import load_pairs
from styleflow.errors import StyleFlowError
from styleflow.storage.files import lock_on_main_process
from styleflow.storage.outputs import check_output_directory

from .checkpointing import RunDirectory
from .command import TrainArgs
from .data.sampler import BatchSampler
from .loop import TrainingLoop
from .plan import TrainingPlan, build_plan
from .process_state import isolate_process_state
from .recipe import Recipe


def train(args: TrainArgs) -> None:
    """Exit with status 130 if a signal stops the run early."""
    recipe, run = args.settings, RunDirectory(args.output)
    _check_optional_packages(recipe)
    inputs = [*args.data, args.recipe, recipe.model, recipe.adapter, recipe.components]
    if args.resume:  # before locking creates the directory
        run.check_can_resume(recipe, inputs, overwrite=args.overwrite or args.dry_run)
    if args.dry_run:
        _print_first_batch(_load_plan(args, run, print_report=True))
        return
    check_output_directory(args.output)
    with lock_on_main_process(args.output) as is_main, isolate_process_state():
        if not args.resume:
            run.check_can_start(inputs, args.overwrite)
        plan = _load_plan(args, run, print_report=is_main)
        loop = TrainingLoop(plan, run)
        if is_main:
            run.write_metadata(plan)
        loop.accelerator.init_trackers("styleflow", {name: str(value) for name, value in recipe})
        adapter = loop.run()
        if is_main and adapter:
            run.save_final_adapter(adapter, plan)
            print(f"Wrote {run.adapter_path}")
            print("For ComfyUI, copy it to ComfyUI/models/loras and select it in StyleFlow Loader.")
        elif is_main:
            print(f"Stopped, and saved step {run.get_last_step():,}. Add --resume to continue.")
        loop.accelerator.end_training()
    if not adapter:
        sys.exit(130)


def _print_first_batch(plan: TrainingPlan) -> None:
    sampler = BatchSampler(plan)
    print(f"{plan.format_summary()}. An epoch is {sampler.steps_per_epoch:,} steps. First batch:")
    for sample in sampler.sample_batch(0):
        print(f'  {Path(sample.target_path).name}: "{sample.instruction}"')


def _load_plan(args: TrainArgs, run: RunDirectory, print_report: bool) -> TrainingPlan:
    # A resumed run keeps its splits, even if an update has changed how they are assigned.
    saved_split = run.find_saved_split() if args.resume else None
    checkpoint = run.get_last_adapter_path() if args.resume else None
    dataset = load_pairs(args.data, args.settings, saved_split)
    if print_report:
        print(dataset.format_report())
    plan = build_plan(dataset, args.settings, checkpoint)
    if saved_split and run.needs_saved_pairs(plan):
        plan = build_plan(load_pairs([saved_split]), args.settings, checkpoint)
        print(f"An earlier release began this run, so it continues on the pairs in {saved_split}.")
    if args.resume:
        run.check_fingerprint(plan)
    return plan


def _check_optional_packages(recipe: Recipe) -> None:
    if recipe.tracker != "none" and not importlib.util.find_spec(recipe.tracker):
        raise StyleFlowError(f"tracker: {recipe.tracker} needs: pip install {recipe.tracker}")
    if recipe.quantize == "nf4" and not importlib.util.find_spec("bitsandbytes"):
        raise StyleFlowError("quantize: nf4 needs: pip install bitsandbytes")

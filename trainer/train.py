"""Assemble a run's components, train, and export the adapter."""

import functools
import importlib.util
from collections.abc import Sequence
from pathlib import Path

import torch

from styleflow.data.dataset import load_pairs
from styleflow.errors import StyleFlowError
from styleflow.runtime.devices import select_device, select_dtype, warn_if_large_on_cpu
from styleflow.sampling.sampler import Sampler
from styleflow.storage.files import lock_on_main_process
from styleflow.storage.outputs import check_output_directory

from .checkpointing import RunDirectory
from .data.cache import open_cache
from .data.collate import Collator
from .data.sampler import BatchSampler
from .distributed import create_accelerator, format_processes
from .loop import TrainingLoop
from .losses.distillation import DistillationObjective
from .losses.flow_matching import FlowMatchingObjective
from .losses.objective import Objective
from .losses.perceptual import load_perceptual_loss
from .model import TrainableModel, get_trainable_parameters
from .optimization import TrainingState, create_optimizer
from .plan import TrainingPlan, build_plan
from .previews import save_preview
from .process_state import isolate_process_state
from .recipe import Recipe


def train(
    data_paths: Sequence[Path],
    output_directory: Path,
    recipe: Recipe,
    resume: bool = False,
    overwrite: bool = False,
    recipe_path: str | None = None,
) -> Path | None:
    """Return the trained adapter's path, or None if a signal stopped the run early."""
    _check_optional_packages(recipe)
    run = RunDirectory(output_directory)
    inputs = [*data_paths, recipe_path, recipe.model, recipe.adapter, recipe.components]
    if resume:
        run.check_can_resume(recipe, inputs, overwrite)  # before locking creates the directory
    else:
        check_output_directory(output_directory)
    with lock_on_main_process(output_directory) as is_main, isolate_process_state():
        if not resume:
            run.check_can_start(inputs, overwrite)
        plan = _load_plan(data_paths, recipe, run if resume else None, print_report=is_main)
        loop = build_loop(plan, run)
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
    return run.adapter_path if adapter else None


def run_dry_run(data_paths: Sequence[Path], recipe: Recipe, resume_directory: Path | None) -> None:
    _check_optional_packages(recipe)
    resumed_run = RunDirectory(resume_directory) if resume_directory else None
    if resumed_run:
        resumed_run.check_can_resume(recipe, data_paths, overwrite=True)  # nothing is written
    plan = _load_plan(data_paths, recipe, resumed_run, print_report=True)
    sampler = BatchSampler(plan)
    print(f"{plan.format_summary()}. An epoch is {sampler.steps_per_epoch:,} steps. First batch:")
    for sample in sampler.sample_batch(0):
        print(f'  {Path(sample.target_path).name}: "{sample.instruction}"')


def build_loop(plan: TrainingPlan, run_directory: RunDirectory) -> TrainingLoop:
    """Fill the encoding cache and load the model. Call it inside `isolate_process_state`."""
    recipe, family, dtype = plan.recipe, plan.family, _select_base_dtype(plan)
    use_bf16 = dtype == torch.bfloat16 or plan.uses_mixed_precision
    accelerator = create_accelerator(recipe, use_bf16, run_directory.path)
    device = accelerator.device
    accelerator.print(f"{plan.format_summary()}; on {format_processes(accelerator)}.")
    if accelerator.is_main_process:
        warn_if_large_on_cpu(family.name, family.count_parameters(), device)

    cache = open_cache(plan, dtype, fallback_directory=run_directory.path / "cache")
    cache.encode_missing(accelerator)
    perceptual = None
    if recipe.perceptual_weight:
        perceptual = load_perceptual_loss(plan, cache, accelerator)

    text_statistics = {} if plan.trains_adapter else cache.text_statistics
    model = TrainableModel(plan, device, dtype, text_statistics)
    optimizer = create_optimizer(get_trainable_parameters(model.transformer), recipe, use_bf16)
    prepared_model, optimizer = accelerator.prepare(model.transformer.train(), optimizer)
    preview_sampler = Sampler(family, prepared_model, device, dtype)
    objective: Objective = FlowMatchingObjective(
        family, device, dtype, recipe.root_loss, recipe.perceptual_weight, perceptual
    )
    # Plain MSE, so that runs with different loss settings are comparable.
    validation_objective: Objective = FlowMatchingObjective(family, device, dtype)
    if recipe.distill_calls:
        [negative] = cache.load_texts([""])
        objective = DistillationObjective(plan, model.transformer, negative, device, dtype)
        validation_objective = objective
    return TrainingLoop(
        plan=plan,
        accelerator=accelerator,
        model=model,
        prepared_model=prepared_model,
        # FSDP replaces the parameters, so they are collected again after prepare().
        state=TrainingState(get_trainable_parameters(model.transformer), optimizer, recipe),
        sampler=BatchSampler(plan),
        collator=Collator(plan, cache),
        objective=objective,
        validation_objective=validation_objective,
        save_preview=functools.partial(save_preview, plan, cache, preview_sampler),
        run_directory=run_directory,
    )


def _load_plan(
    data_paths: Sequence[Path], recipe: Recipe, resumed_run: RunDirectory | None, print_report: bool
) -> TrainingPlan:
    # A resumed run keeps its splits, even if an update has changed how they are assigned.
    saved_split = resumed_run.find_saved_split() if resumed_run else None
    checkpoint = resumed_run.get_last_adapter_path() if resumed_run else None
    dataset = load_pairs(data_paths, recipe, saved_split)
    if print_report:
        print(dataset.format_report())
    plan = build_plan(dataset, recipe, checkpoint)
    if resumed_run and saved_split and resumed_run.needs_saved_pairs(plan):
        plan = build_plan(load_pairs([saved_split]), recipe, checkpoint)
        print(f"An earlier release began this run, so it continues on the pairs in {saved_split}.")
    if resumed_run:
        resumed_run.check_fingerprint(plan)
    return plan


def _select_base_dtype(plan: TrainingPlan) -> torch.dtype:
    if not plan.trains_adapter:
        return torch.float32  # trainable weights are always fp32
    if plan.recipe.precision == "auto":
        return select_dtype(select_device(), plan.family.count_parameters())
    return torch.bfloat16 if plan.recipe.precision == "bf16" else torch.float32


def _check_optional_packages(recipe: Recipe) -> None:
    if recipe.tracker != "none" and not importlib.util.find_spec(recipe.tracker):
        raise StyleFlowError(f"tracker: {recipe.tracker} needs: pip install {recipe.tracker}")
    if recipe.quantize == "nf4" and not importlib.util.find_spec("bitsandbytes"):
        raise StyleFlowError("quantize: nf4 needs: pip install bitsandbytes")

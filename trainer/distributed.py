"""Create the Accelerator for a single process, DDP or FSDP."""

import os
from pathlib import Path

from accelerate import Accelerator, DistributedType, FullyShardedDataParallelPlugin

from styleflow.errors import StyleFlowError
from styleflow.runtime.devices import has_gpu, warn_if_large_on_cpu

from .plan import TrainingPlan
from .recipe import Recipe


def create_accelerator(plan: TrainingPlan, tracker_directory: Path) -> Accelerator:
    """Also print what is trained, and on which devices."""
    recipe, family = plan.recipe, plan.family
    fsdp_plugin = _create_fsdp_plugin(recipe)
    accelerator = Accelerator(
        cpu=not has_gpu(),
        mixed_precision="bf16" if plan.uses_bf16 else "no",
        fsdp_plugin=fsdp_plugin,
        log_with=None if recipe.tracker == "none" else recipe.tracker,
        project_dir=tracker_directory,
    )
    # FSDP2 works over gloo, but on CPUs accelerate ignores the plugin and selects DDP.
    if fsdp_plugin and accelerator.distributed_type == DistributedType.MULTI_CPU:
        accelerator.state.distributed_type = DistributedType.FSDP
        accelerator.state.fsdp_plugin = fsdp_plugin
    if accelerator.is_main_process:
        devices = f"{accelerator.num_processes} x {accelerator.device.type}"
        suffix = " with FSDP" if accelerator.is_fsdp2 else ""
        print(f"{plan.format_summary()}; on {devices}{suffix}.")
        warn_if_large_on_cpu(family.name, family.count_parameters(), accelerator.device)
    return accelerator


def _create_fsdp_plugin(recipe: Recipe) -> FullyShardedDataParallelPlugin | None:
    """Read the FSDP settings that `accelerate launch` passes in the environment."""
    if os.environ.get("ACCELERATE_USE_FSDP", "").lower() != "true":
        return None
    if recipe.distill_calls:
        raise StyleFlowError("distill_calls does not support FSDP. Launch with DDP instead.")
    plugin = FullyShardedDataParallelPlugin()
    if plugin.fsdp_version != 2:
        raise StyleFlowError(
            f"fsdp_version must be 2, got {plugin.fsdp_version}. "
            "Pass --config_file trainer/recipes/accelerate-fsdp.yml to accelerate launch."
        )
    return plugin

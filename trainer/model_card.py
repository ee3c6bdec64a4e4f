"""The model card that is exported with an adapter."""

from .plan import TrainingPlan


def format_model_card(plan: TrainingPlan) -> str:
    config, recipe, spec = plan.config, plan.recipe, plan.family.spec
    base_argument = "" if spec.embeds_base else "BASE_DIRECTORY_OR_HUB_ID, adapter="
    datasets = ", ".join(sorted({pair.dataset for pair in plan.train_pairs}))
    fields = {
        "Base": config.base,
        "Data": f"{len(plan.train_pairs):,} pairs from {datasets}",
        "Categories": ", ".join(config.categories) or "not recorded",
        "Sizes": ", ".join(f"{width}x{height}" for width, height in config.sizes),
        "Training": f"{recipe.steps:,} steps of {recipe.batch_size} samples; see recipe.yaml",
        "Text": f"folded to {config.folding.total} tokens" if config.folding else "not folded",
    }
    bullets = "".join(f"- {name}: `{value.replace('`', '')}`\n" for name, value in fields.items())
    return (
        f"# StyleFlow {'adapter' if plan.trains_adapter else 'base'}\n\n{bullets}\n"
        "## Use\n\n```python\nfrom styleflow import StyleFlow\n\n"
        f'model = StyleFlow.load({base_argument}"styleflow.safetensors")\n```\n\n'
        "In ComfyUI, copy the file to `models/loras` and select it in StyleFlow Loader.\n\n"
        f"## Licence\n\n{spec.license} The terms of the training images also apply.\n"
    )

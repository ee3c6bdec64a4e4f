import pytest
import torch

from trainer.optimization import TrainingState, create_optimizer, get_lr_scale
from trainer.recipe import Recipe, load_recipe


def test_learning_rate_warms_up_and_decays():
    recipe = load_recipe("paper")
    scales = [get_lr_scale(step, recipe) for step in (0, 99, 50_050, 99_999)]
    assert scales == pytest.approx([0.01, 1, 0.5, 0], abs=1e-6)
    constant_recipe = recipe.model_copy(update={"decay": "none"})
    assert [get_lr_scale(step, constant_recipe) for step in (0, 50_050, 99_999)] == [0.01, 1, 1]


def test_loading_a_checkpoint_restores_the_learning_rate_of_each_group():
    recipe = Recipe(optimizer="muon", learning_rate=0.1, warmup_steps=10)
    parameters = {name: torch.nn.Parameter(torch.ones(2, 2)) for name in ("input", "blocks.0")}
    state = TrainingState(parameters, create_optimizer(parameters, recipe, bf16=False), recipe)
    state.load_state_dict(state.state_dict(), completed_steps=4)
    assert [group["lr"] for group in state.optimizer.param_groups] == pytest.approx([0.05, 0.1])

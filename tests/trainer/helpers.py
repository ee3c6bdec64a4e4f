"""Plans, arguments and readers that the trainer's tests share."""

import json

import safetensors.torch
import torch

from styleflow.data.dataset import load_pairs
from trainer.plan import build_plan
from trainer.recipe import load_recipe

SMALL_SIZE_FLAGS = "--resolution 80 --aspects 0.67".split()  # 64x96
SHORT_RUN_FLAGS = [
    *SMALL_SIZE_FLAGS,
    *"--steps 6 --batch-size 4 --micro-batch 2 --warmup-steps 2 --learning-rate 1e-3".split(),
    *"--save-every 2 --preview-every 0 --ema 0.5".split(),
]


def create_plan(data_path, model, recipe_name="default", **overrides):
    fields = {"model": str(model), "resolution": 80, "aspects": (0.67,), "precision": "fp32"}
    recipe = load_recipe(recipe_name).model_copy(update=fields | overrides)
    return build_plan(load_pairs([data_path]), recipe, checkpoint=None)


def load_weights(run_directory):
    return safetensors.torch.load((run_directory / "styleflow.safetensors").read_bytes())


def read_log(run_directory):
    """The metrics of each step, without the elapsed time."""
    lines = (run_directory / "log.jsonl").read_bytes().splitlines()
    return [json.loads(line) | {"seconds": None} for line in lines]


def assert_identical(actual, expected):
    torch.testing.assert_close(actual, expected, atol=0, rtol=0)


def assert_gradients_match(actual_parameters, expected_parameters):
    actual = {name: parameter.grad for name, parameter in actual_parameters.items()}
    expected = {name: parameter.grad for name, parameter in expected_parameters.items()}
    torch.testing.assert_close(actual, expected, atol=1e-6, rtol=1e-3)


def predict_zero_velocity(hidden_states, **_):
    """A replacement for the small FLUX transformer, which has 64 output channels."""
    return [torch.zeros_like(hidden_states[..., :64])]

from collections import Counter

import pytest

from styleflow import StyleFlowError
from styleflow.adapter.serialization import MINI_PATH, load_adapter
from styleflow.text.instructions import check_instruction
from tests.support.synthetic_data import create_pair_rows, write_table
from tests.trainer.helpers import create_plan


def test_pairs_per_target_limits_the_pairs_of_each_target(flux_directory, directory):
    rows = create_pair_rows(directory, 7)
    for row in rows[1:5]:
        row["target"] = rows[0]["target"]
    table = write_table(directory / "pairs.csv", [row | {"split": "train"} for row in rows])
    plan = create_plan(table, flux_directory, pairs_per_target=2)
    assert sorted(Counter(pair.target for pair in plan.train_pairs).values()) == [1, 1, 2]


def test_fine_tuned_mini_accepts_its_own_instructions_and_its_bases_categories(directory):
    fields = {"category": "gloves", "medium": "a red swimsuit", "split": "train"}
    rows = [row | fields for row in create_pair_rows(directory, 2)]
    config = create_plan(write_table(directory / "pairs.csv", rows), "mini").config
    assert set(config.categories) > set(load_adapter(MINI_PATH).config.categories)
    for instruction in ("a red swimsuit", "gloves", "blue jeans"):
        check_instruction(instruction, config)
    with pytest.raises(StyleFlowError, match="not trained on"):
        check_instruction("socks", config)


def test_training_targets_include_those_of_the_initial_adapter(
    baseline_run, flux_directory, directory
):
    rows = [row | {"split": "train"} for row in create_pair_rows(directory, 2)]
    table = write_table(directory / "pairs.csv", rows)
    plan = create_plan(table, flux_directory, adapter=str(baseline_run / "styleflow.safetensors"))
    assert len(plan.training_targets.digests) == 8 + 2


@pytest.mark.parametrize(
    ("model", "overrides", "message"),
    [
        ("new", {}, "train: adapter is incompatible with model: new"),
        ("mini", {"quantize": "int8"}, "Omit quantize: int8; mini cannot use it"),
        ("mini", {"rank": 1}, r"--rank must be >= \d+ for .*, got 1"),
    ],
)
def test_incompatible_recipe_fields_are_rejected(benchmark_directory, model, overrides, message):
    with pytest.raises(StyleFlowError, match=message):
        create_plan(benchmark_directory, model, **overrides)

import json

import pytest

from evaluation.splits import select_splits
from evaluation.study.design import TRIAL_COUNT, StudyDesign
from styleflow import StyleFlowError
from styleflow.data.dataset import load_pairs
from tests.evaluation.helpers import copy_seeds_as_outputs, create_test_rows
from tests.support.synthetic_data import write_table


def load_splits(data):
    return select_splits(load_pairs([data]), "test")


def sample_many_trials(design):
    return [trial for index in range(300) for trial in design.sample_trials(index)]


def test_candidates_are_sampled_uniformly_as_in_the_paper(directory):
    table = write_table(directory / "pairs.csv", create_test_rows(directory, TRIAL_COUNT))
    methods = [copy_seeds_as_outputs(table, directory / name) for name in "abc"]
    trials = sample_many_trials(StudyDesign(load_splits(table), methods))
    assert all(len({stimulus.level for stimulus in trial}) == 1 for trial in trials)
    for method in ("ground truth", "a", "b", "c"):
        count = sum(stimulus.method == method for trial in trials for stimulus in trial)
        assert count / len(trials) == pytest.approx(3 / 4, abs=0.06)  # 6.8 standard errors


@pytest.mark.parametrize("method_names", [None, "a"])
def test_blank_instruction_omits_only_its_pair(method_names, directory):
    rows = create_test_rows(directory, TRIAL_COUNT + 1)
    rows[0]["high"] = ""
    table = write_table(directory / "pairs.csv", rows)
    methods = method_names and [copy_seeds_as_outputs(table, directory / method_names)]
    trials = sample_many_trials(StudyDesign(load_splits(table), methods))
    items = {stimulus.item for trial in trials for stimulus in trial if stimulus.level == "high"}
    assert len(items) == TRIAL_COUNT


def test_training_targets_are_not_shown(directory):
    table = write_table(directory / "pairs.csv", create_test_rows(directory, TRIAL_COUNT + 1))
    method, [split] = copy_seeds_as_outputs(table, directory / "method"), load_splits(table)
    trained_id = split.items[0].id
    summary = {"training_overlap": [{"id": trained_id}]}
    results = {"format_version": 1, "datasets": {"pairs": summary}}
    (method / "results.json").write_text(json.dumps(results), encoding="utf-8")
    trials = sample_many_trials(StudyDesign([split], [method]))
    assert {trial[0].item for trial in trials} == {f"pairs/{p.id}" for p in split.items[1:]}


def test_too_few_items_are_rejected(directory):
    table = write_table(directory / "pairs.csv", create_test_rows(directory, 3))
    with pytest.raises(StyleFlowError, match="needs 8 items with instructions, and --split has 3"):
        StudyDesign(load_splits(table), None)

"""Every released flag, flag choice, recipe and Python parameter still exists."""

import inspect
import pkgutil
import re

import pytest

from tests.release.workspace import FIXTURES_DIRECTORY, read_json, run_command

RELEASED_FLAGS = read_json(FIXTURES_DIRECTORY / "interface" / "flags.json")
RELEASED_RECIPES = read_json(FIXTURES_DIRECTORY / "interface" / "recipes.json")["names"]
RELEASED_PARAMETERS = read_json(FIXTURES_DIRECTORY / "interface" / "parameters.json")
# The changelog has their upgrade step.
REMOVED_FLAGS = {"--tonal-pairs", "--seeds-as-targets", "--seed-instruction"}
REMOVED_SUITES = {"catalog", "commands", "encoders", "ranking", "scoring", "table"}


def parse_help(text):
    """Map each flag in the output of `--help` to its choices, if it lists any."""
    flags = {}
    # A flag's entry is indented by two columns, and its description by more.
    for entry in re.findall(r"^[│ ] (-\S+(?: \S+)*)", text, re.MULTILINE):
        choice_lists = re.findall(r"\{([\w,]+)\}", entry)
        choices = {choice for choice_list in choice_lists for choice in choice_list.split(",")}
        for flag in re.findall(r"(?:^|, )(--?[a-z][\w.-]*)", entry):
            flags[flag] = sorted(choices)
    return flags


@pytest.mark.parametrize("command", RELEASED_FLAGS)
def test_command_has_released_flags(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    with pytest.raises(SystemExit):
        run_command(*command.split(), "--help")
    actual_flags = parse_help(capsys.readouterr().out)
    for flag in RELEASED_FLAGS[command].keys() - REMOVED_FLAGS:
        removed_choices = REMOVED_SUITES if flag == "--suites" else set()
        assert set(actual_flags[flag]) >= set(RELEASED_FLAGS[command][flag]) - removed_choices, flag


@pytest.mark.parametrize("name", RELEASED_RECIPES)
def test_released_recipe_loads(name):
    # The recipe supplies the defaults that --help prints, so it is loaded first.
    with pytest.raises(SystemExit) as exit_info:
        run_command("trainer", "--recipe", name, "--help")
    assert exit_info.value.code == 0


@pytest.mark.parametrize("name", RELEASED_PARAMETERS)
def test_callable_has_released_parameters(name):
    parameters = inspect.signature(pkgutil.resolve_name(name)).parameters
    expected = RELEASED_PARAMETERS[name]
    assert list(parameters)[: len(expected["positional"])] == expected["positional"]
    assert parameters.keys() >= set(expected["keyword"])

import pytest

from styleflow.text.colours import NAMED_COLOURS, find_colour_name, parse_colour, replace_colour


def test_named_colour_is_its_own_nearest_name():
    for rgb in NAMED_COLOURS.values():
        assert NAMED_COLOURS[find_colour_name(rgb)] == rgb


@pytest.mark.parametrize(
    ("value", "expected"), [("#1F2A44", "navy"), ("#000", "black"), ("#808080", "grey")]
)
def test_nearest_colour_name(value, expected):
    assert find_colour_name(parse_colour(value)) == expected


@pytest.mark.parametrize(
    ("text", "colour", "expected"),
    [
        ("stone-washed blue jeans", "red", "stone-washed red jeans"),
        ("stone washed jeans", "red", "stone washed jeans in red"),
        ("a rose print navy dress", "red", "a rose print red dress"),
        ("a gold-buttoned light blue blazer", "red", "a gold-buttoned red blazer"),
        ("a red skirt with a white belt", "olive", "an olive skirt with a white belt"),
        ("a skirt with a white belt", "olive", "a skirt in olive with a white belt"),
        ("a skirt in #BE232A", "navy", "a skirt in navy"),
        ("an olive skirt", "", "a skirt"),
        ("a skirt in red", "", "a skirt"),
    ],
)
def test_only_the_garments_colour_is_replaced(text, colour, expected):
    assert replace_colour(text, colour) == expected

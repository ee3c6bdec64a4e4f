import pytest

from styleflow import StyleFlowError
from styleflow.config.adapter import AdapterConfig, MiniConfig
from styleflow.text.instructions import (
    Attributes,
    build_instruction,
    check_instruction,
    collect_categories,
    format_prompt,
)

BOTTOMS = ("briefs", "culottes", "jeans", "joggers", "leggings", "shorts", "skirt", "trousers")
OUTFIT = tuple(
    "top trousers shorts skirt dress jumpsuit jacket shoes bag hat scarf belt glasses "
    "jewellery".split()
)


def make_mini_config(categories, heads=8):
    """With 4 heads, the architecture is the first Mini's."""
    small_base = MiniConfig(heads=heads, double_blocks=2, single_blocks=6)
    return AdapterConfig(
        family="mini", base="StyleFlow Mini", small_base=small_base, categories=categories
    )


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        ("low", "Generate an image of a skirt"),
        ("medium", "Generate an image of an olive A-line skirt"),
        ("high", "An image of an olive A-line wool skirt with patch pockets"),
        ("template", "A photo of a skirt, on white background, high quality."),
    ],
)
def test_detail_levels_use_the_benchmark_wording(level, expected):
    attributes = Attributes("skirt", "olive", "A-line", " wool", "patch pockets")
    assert build_instruction(attributes, level) == expected
    assert format_prompt(expected, AdapterConfig()) == expected


def test_bare_phrase_gets_the_prompt_prefix():
    assert format_prompt(" blue  jeans\n", AdapterConfig()) == "Generate an image of blue jeans"
    lowercase = AdapterConfig(lowercase=True)
    assert format_prompt("Red DRESS", lowercase) == "generate an image of a red dress"
    assert format_prompt(" ", AdapterConfig()) == ""


def test_only_mini_is_restricted_to_its_categories():
    mini_config = AdapterConfig(family="mini", small_base=MiniConfig(), categories=("jeans",))
    check_instruction("a jacket", AdapterConfig(categories=("jeans",)))
    check_instruction("jean délavé très évasé", mini_config)
    with pytest.raises(StyleFlowError, match="Supported categories: jeans"):
        check_instruction("a jacket", mini_config)


@pytest.mark.parametrize(
    ("category", "expected"),
    [
        ("Dress pant", "a Dress pant"),
        ("Crop-top", "Crop-top"),
        ("Fedora", "Fedora"),
        ("Leggings/Tights", "Leggings/Tights"),
    ],
)
def test_built_instruction_keeps_the_wording_that_stored_runs_hash(category, expected):
    assert build_instruction(Attributes(category), "low") == f"Generate an image of {expected}"


@pytest.mark.parametrize(
    "instruction",
    [
        "pair this top with black jeans",
        "Style this shirt with a pleated skirt",
        "I have a red jacket, what goes with it?",
        "Generate an image of this top with black jeans",
        "paper bag waist trouser",
        "paper bag shorts",
        "paper bag waist",
        "paper bag denim",
        "dress pant",
        "dress short",
        "boot cut denim",
        "Leggings/Tights",
        "black tights",
        "bottoms",
        "a sarong",
        "",
    ],
)
def test_mini_accepts_a_trained_or_uncertain_category(instruction):
    check_instruction(instruction, make_mini_config(BOTTOMS))


@pytest.mark.parametrize(
    ("instruction", "category"),
    [
        ("jeans jacket", "jacket"),
        ("crop-top", "top"),
        ("shirt-dress", "dress"),
        ("I would like a red dress", "dress"),
        ("Pair these jeans with a blazer", "jacket"),
        ("What shoes go with this skirt?", "shoes"),
        ("A photo of a hat, on white background, high quality.", "hat"),
    ],
)
def test_mini_rejects_an_untrained_category(instruction, category):
    check_instruction(instruction, make_mini_config(OUTFIT))
    with pytest.raises(StyleFlowError, match=rf"not trained on \({category}\)"):
        check_instruction(instruction, make_mini_config(BOTTOMS))


def test_trousers_include_all_long_legwear_but_no_swimwear():
    config = make_mini_config(OUTFIT)
    for instruction in ("blue jeans", "leggings", "grey joggers", "culottes"):
        check_instruction(instruction, config)
    for instruction in ("a swimsuit", "Draw a red bathing suit", "a bikini top"):
        with pytest.raises(StyleFlowError, match=r"\(swimwear\).*bag, belt, dress"):
            check_instruction(instruction, config)


def test_fine_tuned_mini_has_the_categories_of_its_base_and_its_data():
    instructions = ["Draw a straw hat", "An image of a tote bag with a scarf", "something blue"]
    categories = collect_categories(make_mini_config(("jeans",)), ["skirt", ""], instructions)
    assert categories == ("bag", "hat", "jeans", "skirt")
    for instruction in [*instructions, "blue jeans"]:
        check_instruction(instruction, make_mini_config(categories))
    assert collect_categories(None, ["skirt"], []) == ("skirt",)


def test_header_without_the_first_minis_categories_still_accepts_them():
    config = make_mini_config(("skirt",), heads=4)
    check_instruction("blue jeans", config)
    assert collect_categories(config, [], []) == BOTTOMS
    with pytest.raises(StyleFlowError, match=r"\(jacket\)"):
        check_instruction("a jacket", config)
    with pytest.raises(StyleFlowError, match=r"\(jeans\)"):
        check_instruction("blue jeans", make_mini_config(("skirt",)))


@pytest.mark.parametrize(
    ("name", "instruction"),
    [
        ("bottoms", "An image of mustard yellow cropped trousers"),
        ("bottoms", "An image of deep blue denim hot pants"),
        ("outerwear", "a parka"),
        ("crop-top", "a white top"),
        ("womenswear", "a red dress"),
    ],
)
def test_header_with_a_shops_own_category_name_accepts_its_garments(name, instruction):
    check_instruction(instruction, make_mini_config((name,)))

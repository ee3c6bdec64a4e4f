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


def make_mini_config(categories):
    """The name and the architecture are those of every new base."""
    return AdapterConfig(
        family="mini", base="StyleFlow Mini", small_base=MiniConfig(), categories=categories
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


@pytest.mark.parametrize(
    ("category", "expected"),
    [("Skirts", "a skirt"), ("Midi Dresses", "a midi dress"), ("T-Shirts", "a t-shirt")],
)
def test_plural_category_requests_one_garment(category, expected):
    assert build_instruction(Attributes(category), "low") == f"Generate an image of {expected}"


@pytest.mark.parametrize(
    "text",
    [
        "can you do a blazer",
        "Pair this top with black jeans",
        "a jacket that is not too long",
        "a t-shirt with a picture of a cat",
        "a crop with an image of a skull",
    ],
)
def test_prompt_contains_the_whole_text(text):
    assert format_prompt(text, AdapterConfig()) in (text, f"Generate an image of {text}")
    assert format_prompt(text, AdapterConfig(prompt_template="<{instruction}>")) == f"<{text}>"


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
        ("Jeans", "Jeans"),
        ("Ankle Boots", "Ankle Boots"),
        ("Coats & Jackets", "Coats & Jackets"),
        ("Leggings/Tights", "Leggings/Tights"),
    ],
)
def test_built_instruction_keeps_the_wording_that_stored_runs_hash(category, expected):
    assert build_instruction(Attributes(category), "low") == f"Generate an image of {expected}"


@pytest.mark.parametrize(
    "instruction",
    [
        "a skirt with a belt",
        "Shorts in woven fabric with no fastening and a jersey top layer. Not lined.",
        "Tights in fast-drying fabric with a wide waistband",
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


def test_new_base_has_only_its_own_categories():
    config = make_mini_config(collect_categories(make_mini_config(()), ["hat"], []))
    assert config.categories == ("hat",)
    with pytest.raises(StyleFlowError, match=r"\(jeans\)"):
        check_instruction("blue jeans", config)


def test_category_is_listed_in_one_unicode_form():
    assert collect_categories(None, ["len\u00e7os", "lenc\u0327os"], []) == ("len\u00e7os",)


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

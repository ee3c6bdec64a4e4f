import pytest

from styleflow import StyleFlowError
from styleflow.config.adapter import AdapterConfig, MiniConfig
from styleflow.metadata.png import find_metadata
from styleflow.text.attributes import combine_attributes
from styleflow.text.interpretation import Interpretation, interpret_instruction
from tests.support.paths import SEED_PATH

CATEGORIES = tuple("top trousers skirt dress jacket shoes bag".split())
MINI = AdapterConfig(family="mini", small_base=MiniConfig(), categories=CATEGORIES)


@pytest.mark.parametrize(
    ("text", "instruction", "negative"),
    [
        ("something for the office", "trousers for the office", ""),
        ("something to match", "matching trousers", ""),
        ("something with a belt", "trousers with a belt", ""),
        ("a not too short skirt", "a skirt", "short skirt"),
        (
            "black and white trousers with no slits",
            "black and white trousers",
            "trousers with slits",
        ),
        ("jeans without pockets and rips", "jeans", "jeans with pockets and rips"),
        ("trousers in anything but denim", "trousers", "denim trousers"),
        ("anything but trousers", "a midi skirt", "trousers"),
        ("something for the office, no trousers", "a midi skirt for the office", "trousers"),
        ("navy", "navy trousers", ""),
        ("a navy blazr", "a navy blazer", ""),
        ("nvay skrit", "a navy skirt", ""),
        ("a denim jaket with no collar", "a denim jacket", "jacket with collar"),
        ("no pockets", "trousers", "trousers with pockets"),
        ("a skirt in any colour but pink", "a skirt", "pink skirt"),
        ("jeans with no rips and a belt", "jeans with a belt", "jeans with rips"),
        ("jeans, not a skirt", "jeans", "a skirt"),
        ("Pair this top with a skirt, not too short", "a skirt", "short skirt"),
    ],
)
def test_change_is_made_and_reported(text, instruction, negative):
    result = interpret_instruction(text, MINI, lambda: "top")
    assert (result.instruction, result.negative) == (instruction, negative)
    assert f'"{text}" as "{instruction}"' in result.note


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a dress with an open back",
        "a creamy skirt",
        "no show socks",
        "a no frills black skirt",
        "blue (cotton) jeans",
        "for work: a skirt",
        "An image of no pockets",
    ],
)
def test_clear_text_is_unchanged(text):
    assert interpret_instruction(text, MINI, pytest.fail) == Interpretation(text)


@pytest.mark.parametrize(("distilled", "cfg"), [(False, 1), (True, None)])
def test_exclusion_is_only_removed_without_a_negative_pass(distilled, cfg):
    config = MINI.model_copy(update={"distilled": distilled})
    result = interpret_instruction("jeans with no rips", config, pytest.fail, cfg)
    assert result == Interpretation("jeans", "", 'Read "jeans with no rips" as "jeans".')


def test_complement_depends_on_the_seed():
    results = [interpret_instruction("anything", MINI, lambda s=s: s) for s in ("bottom", "dress")]
    assert [result.instruction for result in results] == ["a shirt", "a blazer"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("une jupe plissée", "une, jupe"),
        ("un blazer bleu", "un, bleu"),
        ("a red sarong", "sarong"),
        ("blue jens", "jens"),
    ],
)
def test_unreadable_words_are_named(text, words):
    with pytest.raises(StyleFlowError, match=words):
        interpret_instruction(text, MINI, lambda: "top")


def test_model_with_its_own_category_reads_any_word():
    config = MINI.model_copy(update={"categories": ("sarong",)})
    assert interpret_instruction("a red sarong", config, pytest.fail).instruction == "a red sarong"


def test_exclusion_applies_to_its_own_image_only(flux_pipeline, caplog):
    options = {"steps": 2, "size": (64, 96)}
    images = flux_pipeline.generate(SEED_PATH, ["jeans", "jeans, no rips"], count=2, **options)
    settings = [(m.noise_seed, m.options.negative) for m in map(find_metadata, images)]
    assert settings == [(0, ""), (1, ""), (2, "jeans with rips"), (3, "jeans with rips")]
    assert caplog.text.count('with the negative "jeans with rips"') == 1


@pytest.mark.parametrize(
    ("text", "attributes", "expected"),
    [
        ("blue wide-leg jeans", {"colour": "black"}, "black wide-leg jeans"),
        ("tailored trousers", {"colour": "red"}, "red tailored trousers"),
        ("with raw hems", {"category": "jeans", "colour": "blue"}, "blue jeans with raw hems"),
        (
            "a skirt with slits",
            {"category": "dress", "details": "a belt"},
            "a dress with slits and a belt",
        ),
    ],
)
def test_text_and_attributes_combine(text, attributes, expected):
    assert combine_attributes(text, attributes, "high") == expected

import pytest

from styleflow import StyleFlowError
from styleflow.config.adapter import AdapterConfig, MiniConfig
from styleflow.metadata.png import find_metadata
from styleflow.text.attributes import combine_attributes
from styleflow.text.interpretation import Interpretation, Interpreter
from tests.support.paths import SEED_PATH

CATEGORIES = tuple("top trousers skirt dress jacket shoes bag".split())
MINI = AdapterConfig(family="mini", small_base=MiniConfig(), categories=CATEGORIES)


def interpret(text, config=MINI, slot="top", **fields):
    return Interpreter(config, pytest.fail, **fields).interpret(text, slot)


@pytest.mark.parametrize(
    ("text", "instruction", "negative"),
    [
        ("jeans with no rips", "jeans", "jeans with rips"),
        ("Jeans, without side pockets or rips.", "Jeans", "jeans with side pockets or rips"),
        ("a coat without a fur collar", "a coat", "coat with a fur collar"),
        ("a skirt in #BE232A", "a skirt in red", ""),
        ("#1f2a44 jeans without any rips", "navy jeans", "jeans with rips"),
        ("a matching garment", "matching trousers", ""),
        ("What goes with my striped top?", "trousers", ""),
    ],
)
def test_change_is_made_and_reported(text, instruction, negative):
    result = interpret(text)
    assert (result.instruction, result.negative) == (instruction, negative)
    assert f'"{text}" as "{instruction}"' in result.note


@pytest.mark.parametrize(
    "text",
    "a punk jacket; a teak bag; Bianca midi dress; a Comme des Garçons style jacket; "
    "Jeans No 7 dark blue; jeans #501; a no-iron shirt; can you do a blazer; for work: a skirt; "
    "I would like a red dress; blue (cotton) jeans; a navy crewneck; brown cords; a bumbag; "
    "a coat with cords; a skirt with a belt; a dress with a pleated skirt; boots with a heel; "
    "a bag with a zip top; a skirt with elastic at the top; a top with a ribbed bottom; "
    "a black and white skirt; a sweater midi dress; Top quality black jeans; skirt length midi; "
    "a t-shirt with a picture of a cat; An image of a red skirt.".split("; "),
)
def test_one_garment_without_a_negation_is_unchanged(text):
    assert interpret(text) == Interpretation(text)


REFUSED_TEXTS = {
    "negation.*--negative": "skirt no slit red satin; a blazer without lapels made of linen; "
    "a skirt without slit satin; a coat without a belt navy; a skirt that isn't pink; "
    "a top that doesn’t cling; trousers instead of a skirt; a skirt, avoid pink; no heels; "
    "a skirt in any colour but pink; a skirt, neither black nor white; "
    "a skirt, not pink, without pockets; An image of a skirt that is not pink",
    "names no garment.*navy bag": "cream cable knit; black maxi; white Converse; a silk robe; "
    "same but longer; something in red; une jupe plissée",
    "Did you mean blazer": "a navy blazr",
    "two garments": "a white shirt and blue jeans; white shirt blue jeans; a skirt or shorts; "
    "a cardigan and a t-shirt; Pair this top with black jeans; a skirt to go with the top; "
    "a shirt, jeans",
    r"not trained on \(hat\)": "a straw hat; I would like a hat",
}


@pytest.mark.parametrize(
    ("text", "message"),
    [(text, key) for key, texts in REFUSED_TEXTS.items() for text in texts.split("; ")],
)
def test_only_mini_refuses_ambiguous_text(text, message):
    with pytest.raises(StyleFlowError, match=message):
        interpret(text)
    assert interpret(text, AdapterConfig(categories=CATEGORIES)) == Interpretation(text)


@pytest.mark.parametrize(("distilled", "cfg"), [(False, 1), (True, None)])
def test_exclusion_is_only_removed_without_a_negative_pass(distilled, cfg):
    result = interpret(
        "jeans with no rips", MINI.model_copy(update={"distilled": distilled}), cfg=cfg
    )
    assert result == Interpretation("jeans", "", 'Read "jeans with no rips" as "jeans".')


def test_empty_text_requests_the_seeds_complement():
    results = [interpret(" ", slot=slot).instruction for slot in ("top", "bottom", "dress")]
    assert results == ["trousers", "a shirt", "a blazer"]


def test_model_with_its_own_category_reads_any_word():
    config = MINI.model_copy(update={"categories": ("sarong",)})
    assert interpret("a red sarong", config) == Interpretation("a red sarong")


def test_exclusion_applies_to_its_own_image_only(mini_pipeline, caplog):
    images = mini_pipeline.generate(SEED_PATH, ["jeans", "jeans with no rips"], steps=1)
    settings = [(m.noise_seed, m.options.negative) for m in map(find_metadata, images)]
    assert settings == [(0, ""), (1, "jeans with rips")]
    assert caplog.text.count('with the negative "jeans with rips"') == 1


@pytest.mark.parametrize(
    ("text", "attributes", "expected"),
    [
        ("blue wide-leg jeans", {"colour": "black"}, "black wide-leg jeans"),
        ("a skirt in red with slits", {"colour": "olive"}, "an olive skirt with slits"),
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

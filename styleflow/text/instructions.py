"""Build instructions in the training data's wording, and validate them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from ..config.adapter import AdapterConfig
from ..config.spec import get_spec
from ..errors import StyleFlowError
from .articles import add_article
from .categories import expand_categories, find_category, find_requested_categories
from .sentences import extract_garment_phrase

DetailLevel = Literal["high", "medium", "low", "template"]
DETAIL_LEVELS: tuple[DetailLevel, ...] = get_args(DetailLevel)

_PROMPT_PREFIX = re.compile(r"(\S+ ){0,5}(image|photo|photograph|picture) of\b", re.IGNORECASE)
_MAX_CHARACTERS = 10_000  # far above 512 tokens; bounds the tokenizer's work

# An adapter fine-tuned from the first Mini may list only the categories of its own data, so that
# base is recognised by its architecture: (heads, double_blocks, single_blocks).
_FIRST_MINI_ARCHITECTURE = (4, 2, 6)
_FIRST_MINI_CATEGORIES = tuple(
    "briefs culottes jeans joggers leggings shorts skirt trousers".split()
)


@dataclass(frozen=True)
class Attributes:
    category: str
    colour: str = ""
    fit: str = ""
    material: str = ""
    details: str = ""


def build_instruction(attributes: Attributes, level: DetailLevel) -> str:
    """low names the category, medium adds colour and fit, and high adds material and details."""
    category, colour, fit, material, details = (
        " ".join(value.split()) for value in vars(attributes).values()
    )
    if not category:
        raise StyleFlowError('category is empty. Name the garment to generate, such as "jeans".')
    if level == "template":
        return f"A photo of a {category}, on white background, high quality."
    modifiers = {"low": [], "medium": [colour, fit], "high": [colour, fit, material]}[level]
    garment = add_article(" ".join(filter(None, [*modifiers, category])))
    if level != "high":
        return f"Generate an image of {garment}"
    return f"An image of {garment}" + (f" with {details.removeprefix('with ')}" if details else "")


def format_prompt(text: str, config: AdapterConfig) -> str:
    """Return the text encoder's input: the garment phrase in the template, or with a prefix."""
    text = _normalize_text(text)
    if text and config.prompt_template:
        text = config.prompt_template.replace("{instruction}", get_garment_phrase(text).rstrip("."))
    elif text and not _PROMPT_PREFIX.match(text):
        text = f"Generate an image of {extract_garment_phrase(text)}"
    return text.lower() if config.lowercase else text


def is_literal(text: str) -> bool:
    """Return whether `text` is a complete prompt, which is used as written."""
    return bool(_PROMPT_PREFIX.match(_normalize_text(text)))


def check_readable(text: str) -> None:
    if len(text) > _MAX_CHARACTERS:
        raise StyleFlowError(
            f"The instruction {_quote_text(text)} has {len(text):,} characters, above the limit of "
            f"{_MAX_CHARACTERS:,}. Shorten it to a sentence or two."
        )
    characters = [char for char in text if char.isalpha() or unicodedata.category(char) == "So"]
    if 2 * sum("LATIN" in unicodedata.name(char, "") for char in characters) < len(characters):
        raise StyleFlowError(
            f"The instruction {_quote_text(text)} is mostly in a non-Latin script. "
            "Write it in English."
        )


def check_instruction(text: str, config: AdapterConfig) -> None:
    """Reject an instruction that would yield a plausible image of the wrong garment."""
    check_readable(text)
    if not is_supported(text, config):
        raise StyleFlowError(
            f"The instruction {_quote_text(text)} requests a category that this model was not "
            f"trained on ({find_category(get_garment_phrase(text))}). Supported categories: "
            f"{', '.join(list_trained_categories(config))}. Use one of those, or train on your "
            "own pairs."
        )


def is_supported(text: str, config: AdapterConfig) -> bool:
    """A text is supported if it names no known garment, or if any reading of it is trained."""
    if not get_spec(config).restricts_categories or not config.categories:
        return True
    trained = list_trained_categories(config)
    if not all(map(find_category, trained)):
        return True  # a name outside the vocabulary, such as "womenswear", may include anything
    requested = find_requested_categories(get_garment_phrase(text))
    supported = expand_categories(set().union(*map(find_requested_categories, trained)))
    return not requested or not requested.isdisjoint(supported)


def collect_categories(
    base: AdapterConfig | None, names: Iterable[str], instructions: Iterable[str]
) -> tuple[str, ...]:
    """Return the categories of a model that is trained from `base` on these targets.

    `names` are the targets' categories. check_instruction accepts each of `instructions` under
    the result.
    """
    categories = set(filter(None, names))
    if base:
        categories.update(list_trained_categories(base))
    categories.update(find_category(get_garment_phrase(text)) for text in set(instructions))
    return tuple(sorted(categories - {""}))


def check_token_count(text: str, token_count: int, config: AdapterConfig) -> None:
    if token_count > config.text_length:
        raise StyleFlowError(
            f"The instruction {_quote_text(text)} has {token_count} tokens, above the limit of "
            f"{config.text_length} for this model. Shorten it."
        )


def _normalize_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def get_garment_phrase(text: str) -> str:
    text = _normalize_text(text)
    prefix = _PROMPT_PREFIX.match(text)
    return extract_garment_phrase(text[prefix.end() :].lstrip() if prefix else text)


def list_trained_categories(config: AdapterConfig) -> list[str]:
    categories, mini = set(config.categories), config.small_base
    architecture = mini and (mini.heads, mini.double_blocks, mini.single_blocks)
    if config.base == "StyleFlow Mini" and architecture == _FIRST_MINI_ARCHITECTURE:
        categories.update(_FIRST_MINI_CATEGORIES)
    return sorted(categories)


def _quote_text(text: str) -> str:
    return f'"{text[:60]}..."' if len(text) > 60 else f'"{text}"'

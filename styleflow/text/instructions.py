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
from .categories import expand_categories, find_category, find_requested_categories, to_singular

DetailLevel = Literal["high", "medium", "low", "template"]
DETAIL_LEVELS: tuple[DetailLevel, ...] = get_args(DetailLevel)

_PROMPT_PREFIX = re.compile(r"(\S+ ){0,5}(image|photo|photograph|picture) of\b", re.IGNORECASE)
_MAX_CHARACTERS = 10_000  # far above 512 tokens; bounds the tokenizer's work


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
    category = to_singular(category)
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
        text = f"Generate an image of {add_article(text)}"
    return text.lower() if config.lowercase else text


def check_readable(text: str) -> None:
    if len(text) > _MAX_CHARACTERS:
        raise StyleFlowError(
            f"The instruction {quote_text(text)} has {len(text):,} characters, above the limit of "
            f"{_MAX_CHARACTERS:,}. Shorten it to a sentence or two."
        )
    characters = [char for char in text if char.isalpha() or unicodedata.category(char) == "So"]
    if 2 * sum("LATIN" in unicodedata.name(char, "") for char in characters) < len(characters):
        raise StyleFlowError(
            f"The instruction {quote_text(text)} is mostly in a non-Latin script. "
            "Write it in English."
        )


def check_instruction(text: str, config: AdapterConfig) -> None:
    """Reject an instruction that would yield a plausible image of the wrong garment."""
    check_readable(text)
    if not is_supported(text, config):
        raise StyleFlowError(
            f"The instruction {quote_text(text)} requests a category that this model was not "
            f"trained on ({find_category(get_garment_phrase(text))}). Supported categories: "
            f"{', '.join(sorted(config.categories))}. Use one, or train on your own pairs."
        )


def has_known_categories(config: AdapterConfig) -> bool:
    """A category outside the vocabulary, such as "womenswear", may include any garment."""
    is_restricted = get_spec(config).restricts_categories and bool(config.categories)
    return is_restricted and all(map(find_category, config.categories))


def is_supported(text: str, config: AdapterConfig) -> bool:
    """A text is supported if it names no known garment, or if any reading of it is trained."""
    requested = find_requested_categories(get_garment_phrase(text))
    supported = expand_categories(set().union(*map(find_requested_categories, config.categories)))
    return not has_known_categories(config) or not requested or bool(requested & supported)


def collect_categories(
    base: AdapterConfig | None, names: Iterable[str], instructions: Iterable[str]
) -> tuple[str, ...]:
    """Return the categories of `base`, with the targets' `names` and those of `instructions`."""
    categories = {unicodedata.normalize("NFC", name) for name in names}
    categories.update(base.categories if base else ())
    categories.update(find_category(get_garment_phrase(text)) for text in set(instructions))
    return tuple(sorted(categories - {""}))


def check_token_count(text: str, token_count: int, config: AdapterConfig) -> None:
    if token_count > config.text_length:
        raise StyleFlowError(
            f"The instruction {quote_text(text)} has {token_count} tokens, above the limit of "
            f"{config.text_length} for this model. Shorten it."
        )


def _normalize_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def get_garment_phrase(text: str) -> str:
    """Remove a prefix such as "An image of", but nothing from "a t-shirt with a picture of"."""
    text = _normalize_text(text)
    prefix = _PROMPT_PREFIX.match(text)
    if prefix and not find_category(prefix[0]) and " with " not in prefix[0]:
        text = text[prefix.end() :].lstrip()
    return add_article(text)


def quote_text(text: str) -> str:
    return f'"{text[:60]}..."' if len(text) > 60 else f'"{text}"'

"""Refuse text from which Mini would generate a plausible image of something else."""

import re
from difflib import get_close_matches

from ..config.adapter import AdapterConfig
from ..errors import StyleFlowError
from . import categories
from .articles import add_article
from .categories import NOUNS, GarmentNoun, find_garment_noun, find_head_nouns
from .colours import COLOUR_NAMES, COLOUR_PATTERN
from .instructions import check_instruction, is_supported, quote_text
from .slots import find_slot
from .vocabulary import FALLBACK_NOUNS

# "No 7" and "no-iron" negate nothing.
_NEGATION = re.compile(
    r"(?<![\w-])(?:no(?!\.? ?\d)|not|none|nothing|never|neither|nor|without|w/o|sans|minus|cannot"
    r"|(?:avoid|except|exclud|omit|remov|lack)(?:e|s|es|ed|ing)?|\w+n['’]t|(?:do|does|is|are)nt"
    r"|instead of|(?:rather|other) than|apart from|free of|any(?:thing| \w+) but)(?![\w-])",
    re.IGNORECASE,
)
# One word, or two if they are clearly one noun phrase: "a fur collar" or "side pockets".
_DETAIL = r"(?:an? (?:[\w-]+ )?[\w-]+|(?:any )?(?:[\w-]+(?<!s) (?=[\w-]+s\b))?[\w-]+)"
_FINAL_EXCLUSION = re.compile(
    rf"(?P<phrase>.+?),? (?:without|with no) (?P<details>{_DETAIL}(?: or {_DETAIL}){{0,3}})",
    re.IGNORECASE,
)
_PART = re.compile(r"\b(?:(?:at the|on the|on) top|bottom)\b", re.IGNORECASE)
# Before a second colour, as in "white shirt blue jeans", a noun ends its conjunct.
_COLOURED_NOUN = re.compile(rf"\b(?:{COLOUR_NAMES}) \S+(?= (?:{COLOUR_NAMES})\b)", re.IGNORECASE)


def split_exclusion(text: str) -> tuple[str, str]:
    """Turn "jeans without rips" into ("jeans", "jeans with rips"). Mini reads no negation."""
    phrase, negative = text, ""
    match = _FINAL_EXCLUSION.fullmatch(text)
    # In "a coat without a belt navy", the colour is the coat's.
    if match and not COLOUR_PATTERN.fullmatch(text.rpartition(" ")[2]):
        phrase, details = match["phrase"], match["details"].removeprefix("any ")
        negative = f"{find_garment_noun(phrase) or 'garment'} with {details}"
    if negation := _NEGATION.search(phrase):
        raise StyleFlowError(
            f'The instruction {quote_text(text)} has the negation "{negation[0]}", which Mini '
            'cannot read. Describe only what to generate, such as "a navy skirt", and put what to '
            'avoid in negative (--negative), such as "a pink skirt". A detail can also be '
            'excluded at the very end: "a navy skirt without pockets".'
        )
    return phrase, negative


def check_one_garment(phrase: str, config: AdapterConfig) -> None:
    """Raise unless `phrase` names exactly one garment, and the model was trained on it."""
    words = [FALLBACK_NOUNS.get(word, word) for word in re.findall(r"[\w-]+", phrase.lower())]
    text = _COLOURED_NOUN.sub(r"\g<0> and", _PART.sub("", phrase))
    parts = [part for clause in text.split(",") for part in categories.END_OF_SUBJECT.split(clause)]
    clauses = list(filter(None, map(find_head_nouns, parts)))
    # The only noun may have been read as a modifier, as in "skirt length midi".
    clauses = clauses or list(filter(None, map(find_head_nouns, words)))[:1]
    if not clauses:
        matches = [key for word in words for key in get_close_matches(word, NOUNS, 2, cutoff=0.8)]
        hint = " or ".join(dict.fromkeys(NOUNS[key][0] for key in matches[-2:]))
        raise StyleFlowError(
            f"The instruction {quote_text(phrase)} names no garment that this model knows. "
            + (f"Did you mean {hint}? " if hint else "")
            + f'Name one in English, as in "{add_article(f"navy {config.categories[-1]}")}". '
            f"Supported categories: {', '.join(config.categories)}."
        )
    # The last noun of a conjunct is its head, as in "sweater midi dress".
    garment, *others = {noun.conjunct_index: noun for noun in clauses[0]}.values()
    others += [noun for clause in clauses[1:] for noun in clause if not _is_detail(noun, garment)]
    if other := next((noun.text for noun in others if noun.lemma != garment.lemma), ""):
        raise StyleFlowError(
            f"The instruction {quote_text(phrase)} names two garments ({garment.text}, {other}), "
            "and Mini generates one. Name only the garment to generate, as in "
            f'"{add_article(f"navy {other}")}". For several, use outfit.'
        )
    if not any(is_supported(noun.text, config) for noun in clauses[0]):
        check_instruction(garment.text, config)


def _is_detail(noun: GarmentNoun, garment: GarmentNoun) -> bool:
    slot, garment_slot = find_slot(noun.text), find_slot(garment.text)
    silhouettes = {categories.get_silhouette(item.category) for item in (noun, garment)}
    is_dress_part = garment_slot == "dress" and slot in ("top", "bottom")
    is_upper_edge = noun.text == "top" and garment_slot in ("bag", "shoes")  # "with a zip top"
    return slot == "accessory" or len(silhouettes) == 1 or is_dress_part or is_upper_edge

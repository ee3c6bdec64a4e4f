"""Find the garment category that a phrase names, and compare categories."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from .vocabulary import ADDITIONAL_NOUNS, ALTERNATIVE_CATEGORIES, CORE_NOUNS, FEATURE_WORDS

# Noun -> (its dictionary form, its category). A compound's words are separated by spaces.
_NOUNS = {
    noun.replace("-", " ") + suffix: (noun, category)
    for table in (CORE_NOUNS, ADDITIONAL_NOUNS)
    for category, nouns in table.items()
    for noun in nouns.split()
    for suffix in ("", "s", "es")
}
_LONG_LEGWEAR = frozenset({"trousers", "jeans", "culottes", "joggers", "leggings"})
# A model that was trained on a key can generate each of its values.
_COVERED_CATEGORIES = {
    **dict.fromkeys(_LONG_LEGWEAR, _LONG_LEGWEAR | {"bottoms"}),
    "shorts": frozenset({"bottoms"}),
    "skirt": frozenset({"bottoms"}),
    "bottoms": _LONG_LEGWEAR | {"shorts", "skirt", "briefs"},
}

_TOKEN = re.compile(r"[^\W\d_]+|[,;/&+|>]|\.(?= )")
_CONJUNCTIONS = frozenset(", ; / & + | > . and or".split())
# The subject ends at the first match; what follows is a detail, another garment or a negation.
_END_OF_SUBJECT = re.compile(
    r"(?<!\S)(?:with|without|for|that|which|to|(?<!pull )(?<!slip )on|in|into|under|over|like"
    r"|featuring|not|no|don['’]t|but|except|instead|rather"
    r"|match(?:ing)? (?:an?|my|th\w+))\s|\(",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class GarmentNoun:
    text: str
    category: str
    alternative_category: str
    """The second reading of an ambiguous noun, or else `category`."""
    end: int
    """Character offset of the noun's end."""
    conjunct_index: int
    """The number of conjunctions before the noun: 1 for "tights" in "leggings/tights"."""


def find_head_nouns(phrase: str) -> list[GarmentNoun]:
    """Return the garment nouns of the subject, without modifiers: "jacket" in "jeans jacket"."""
    subject = _END_OF_SUBJECT.split(phrase, maxsplit=1)[0]
    tokens = list(_TOKEN.finditer(subject))
    words = [token[0].lower() for token in tokens]
    nouns, conjunct_index = [], 0
    for index, word in enumerate(words):
        conjunct_index += word in _CONJUNCTIONS
        key = _find_noun_ending_at(words, index)
        if not key or _is_modifier(words, index):
            continue
        lemma, category = _NOUNS[key]
        text = subject[tokens[index - key.count(" ")].start() : tokens[index].end()].lower()
        alternative = ALTERNATIVE_CATEGORIES.get(lemma, category)
        nouns.append(GarmentNoun(text, category, alternative, tokens[index].end(), conjunct_index))
    return nouns


def split_subject(phrase: str) -> tuple[str, str]:
    """Split "a red skirt with pockets" before its details. The second part keeps its separator."""
    match = re.search(
        r"(?:^|,? )(?:with|without|no|not|in|for|to|that|any) |, ", phrase, re.IGNORECASE
    )
    end = match.start() if match else len(phrase)
    return phrase[:end], phrase[end:] if end or not phrase else f" {phrase}"


def find_garment_noun(phrase: str) -> str:
    """Return the noun that names the first garment of `phrase`, or an empty string."""
    noun = _find_main_noun(phrase)
    return noun.text if noun else ""


def find_category(phrase: str) -> str:
    """Return the category of the first garment of `phrase`, or an empty string."""
    noun = _find_main_noun(phrase)
    return noun.category if noun else ""


def find_requested_categories(phrase: str) -> set[str]:
    """Return every category that the subject may name. "A skirt with a belt" names a skirt."""
    nouns = find_head_nouns(phrase)
    return {noun.category for noun in nouns} | {noun.alternative_category for noun in nouns}


def normalize_category(name: str) -> str:
    """Return the known category that `name` refers to, or else `name` in lower case."""
    # In a taxonomy path such as "Clothing > Suits > Skirts", the last level is the most specific.
    categories = map(find_category, reversed(name.split(">")))
    words = unicodedata.normalize("NFC", name).lower().split()
    return next(filter(None, categories), " ".join(words))


def expand_categories(categories: Iterable[str]) -> set[str]:
    """Return the categories that a model trained on `categories` can generate."""
    expanded = set(categories)
    return expanded.union(*(_COVERED_CATEGORIES.get(category, ()) for category in expanded))


def get_silhouette(category: str) -> str:
    """Group the categories that have the same outline, such as all full-length legwear."""
    if category in _LONG_LEGWEAR:
        return "long legs"
    return "shorts" if category == "briefs" else category


def _find_main_noun(phrase: str) -> GarmentNoun | None:
    nouns = find_head_nouns(phrase)
    first_conjunct = [noun for noun in nouns if noun.conjunct_index == nouns[0].conjunct_index]
    return first_conjunct[-1] if first_conjunct else None


def _find_noun_ending_at(words: list[str], index: int) -> str:
    """Return a key of _NOUNS, preferring a compound to its last word, or an empty string."""
    compound = " ".join(words[max(index - 1, 0) : index + 1])
    return next((key for key in (compound, words[index]) if key in _NOUNS), "")


def _is_modifier(words: list[str], index: int) -> bool:
    """Whether the noun at `index` qualifies the next word, as in "dress pant" or "boot cut"."""
    if index + 1 == len(words):
        return False
    if words[index + 1] in FEATURE_WORDS:
        # A modifier is singular, so "jeans cut wide" names jeans.
        return not re.search(r"[^s]s$", words[index])
    is_before_compound = " ".join(words[index + 1 : index + 3]) in _NOUNS
    return is_before_compound or bool(_find_noun_ending_at(words, index + 1))

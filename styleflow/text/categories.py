"""Find the garment category that a phrase names, and compare categories."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from .vocabulary import ADDITIONAL_NOUNS, ALTERNATIVE_NOUNS, CORE_NOUNS, FEATURE_WORDS

# Noun -> (its dictionary form, its category). A compound's words are separated by spaces.
NOUNS = {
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

_COUNTABLE = frozenset("skirt top jacket dress jumpsuit suit bra bag hat belt".split())

_TOKEN = re.compile(r"[^\W\d_]+|[,;/&+|>]|\.(?= )")
_CONJUNCTIONS = frozenset(", ; / & + | > . and or".split())
# The subject ends at the first match; what follows is a detail, another garment or a negation.
END_OF_SUBJECT = re.compile(
    r"(?<!\S)(?:with|without|for|that|which|to|(?<!pull )(?<!slip )on|in|into|under|over|like"
    r"|featuring|not|no|don['’]t|but|except|instead|rather"
    r"|match(?:ing)? (?:an?|my|th\w+))\s|\(",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class GarmentNoun:
    text: str = ""
    lemma: str = ""
    category: str = ""
    conjunct_index: int = 0  # the number of conjunctions before it: 1 for "b" in "a/b"


def find_head_nouns(phrase: str) -> list[GarmentNoun]:
    """Return the garment nouns of the subject, without modifiers: "jacket" in "jeans jacket"."""
    subject, _ = split_subject(phrase)
    tokens = list(_TOKEN.finditer(subject))
    words = [token[0].lower() for token in tokens]
    nouns, conjunct_index = [], 0
    for index, word in enumerate(words):
        conjunct_index += word in _CONJUNCTIONS
        key = _find_noun_ending_at(words, index)
        if not key or _is_modifier(words, index):
            continue
        text = subject[tokens[index - key.count(" ")].start() : tokens[index].end()].lower()
        nouns.append(GarmentNoun(text, *NOUNS[key], conjunct_index))
    return nouns


def to_singular(name: str) -> str:
    """Turn a shop's "Midi Skirts" into "midi skirt". "Jeans" and "Coats & Jackets" are kept."""
    nouns = find_head_nouns(name)
    if len(nouns) != 1 or nouns[0].conjunct_index or nouns[0].category not in _COUNTABLE:
        return name
    singular, count = re.subn(f"(?<={nouns[0].lemma})e?s$", "", name.lower())
    return singular if count else name


def split_subject(phrase: str) -> tuple[str, str]:
    """Split "a red skirt with pockets" into "a red skirt " and "with pockets"."""
    subject = END_OF_SUBJECT.split(phrase, maxsplit=1)[0]
    return subject, phrase.removeprefix(subject)


def find_garment_noun(phrase: str) -> str:
    """Return the noun that names the first garment of `phrase`, or an empty string."""
    return _find_main_noun(phrase).text


def find_category(phrase: str) -> str:
    """Return the category of the first garment of `phrase`, or an empty string."""
    return _find_main_noun(phrase).category


def find_requested_categories(phrase: str) -> set[str]:
    """Return every category that the subject may name. "A skirt with a belt" names a skirt."""
    nouns = find_head_nouns(phrase)
    lemmas = {noun.lemma for noun in nouns}
    alternatives = {key for key, words in ALTERNATIVE_NOUNS.items() if lemmas & set(words.split())}
    return {noun.category for noun in nouns} | alternatives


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


def _find_main_noun(phrase: str) -> GarmentNoun:
    nouns = find_head_nouns(phrase)
    first_conjunct = [noun for noun in nouns if noun.conjunct_index == nouns[0].conjunct_index]
    return first_conjunct[-1] if first_conjunct else GarmentNoun()


def _find_noun_ending_at(words: list[str], index: int) -> str:
    """Return a key of NOUNS, preferring a compound to its last word, or an empty string."""
    compound = " ".join(words[max(index - 1, 0) : index + 1])
    return next((key for key in (compound, words[index]) if key in NOUNS), "")


def _is_modifier(words: list[str], index: int) -> bool:
    """Whether the noun at `index` qualifies the next word, as in "dress pant" or "boot cut"."""
    if index + 1 == len(words):
        return False
    if words[index + 1] in FEATURE_WORDS:
        return not re.search(r"[^s]s$", words[index])  # the plural in "jeans cut wide" is a head
    is_before_compound = " ".join(words[index + 1 : index + 3]) in NOUNS
    return is_before_compound or bool(_find_noun_ending_at(words, index + 1))

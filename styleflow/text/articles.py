"""Add the indefinite article to a garment phrase.

The output is frozen: run fingerprints hash it, and saved images are regenerated from it. It
therefore uses only CORE_NOUNS and its own tokenization, independently of category detection.
"""

import re

from .vocabulary import CORE_NOUNS

_NOUN_FORMS = frozenset(
    noun + suffix
    for nouns in CORE_NOUNS.values()
    for noun in nouns.split()
    for suffix in ("", "s", "es")
)
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_END_OF_SUBJECT = re.compile(
    r"\s(?:with|for|that|which|to|on|in|under|like|featuring|match(?:ing)? (?:an?|my|th\w+))\s|\("
)
_DETERMINERS = frozenset("a an the some something any this these my one two".split())
_PLURAL_OR_MASS_NOUN = re.compile(r"[^s]s$|ry$|wear$")


def add_article(phrase: str) -> str:
    """Turn "red skirt" into "a red skirt". A plural such as "blue jeans" is unchanged."""
    words = _WORD.findall(_END_OF_SUBJECT.split(phrase.lower(), maxsplit=1)[0])
    nouns = [word for word in words if word in _NOUN_FORMS]
    if not nouns or words[0] in _DETERMINERS or _PLURAL_OR_MASS_NOUN.search(nouns[-1]):
        return phrase
    return f"{'an' if words[0][0] in 'aeiou' else 'a'} {phrase}"


def remove_article(phrase: str) -> str:
    return re.sub(r"^an? ", "", phrase, flags=re.IGNORECASE)

"""Add the indefinite article. Saved images regenerate from the output, so it is frozen."""

import re

from .vocabulary import CORE_NOUNS

_NOUNS = " ".join(CORE_NOUNS.values()).split()
_NOUN_FORMS = frozenset(noun + suffix for noun in _NOUNS for suffix in ("", "s", "es"))
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_END_OF_SUBJECT = re.compile(
    r"\s(?:with|for|that|which|to|on|in|under|like|featuring|match(?:ing)? (?:an?|my|th\w+))\s|\("
)
_DETERMINERS = frozenset("a an the some something any this these my one two".split())
# Before the noun, these mark a sentence such as "can you do a blazer", unlike "red A line skirt".
_SENTENCE_WORD = re.compile(r"\b(?:i|me|my|we|you|this|these|please|an?(?! line)) ")
_PLURAL_OR_MASS_NOUN = re.compile(r"[^s]s$|ry$|wear$")


def add_article(phrase: str) -> str:
    """Turn "red skirt" into "a red skirt". A plural such as "blue jeans" is unchanged."""
    words = _WORD.findall(_END_OF_SUBJECT.split(phrase.lower(), maxsplit=1)[0])
    nouns = [word for word in words if word in _NOUN_FORMS]
    if not nouns or words[0] in _DETERMINERS or _PLURAL_OR_MASS_NOUN.search(nouns[-1]):
        return phrase
    if _SENTENCE_WORD.search(" ".join(words[: words.index(nouns[0]) + 1])):
        return phrase
    return f"{'an' if words[0][0] in 'aeiou' else 'a'} {phrase}"


def remove_article(phrase: str) -> str:
    return re.sub(r"^an? ", "", phrase, flags=re.IGNORECASE)

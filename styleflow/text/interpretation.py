"""Turn a designer's text into an instruction that the model can follow, and report each change.

Training and evaluation do not use this, and a saved image stores the result.
"""

import functools
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from PIL import Image

from ..config.adapter import AdapterConfig
from ..config.options import SamplingOptions
from ..errors import StyleFlowError
from . import spelling
from .articles import remove_article
from .categories import find_category, find_garment_noun, split_subject
from .colours import COLOUR_PATTERN, NAMED_COLOURS
from .exclusions import Exclusions, split_exclusions
from .instructions import check_readable, get_garment_phrase, is_literal, list_trained_categories
from .slots import Slot, list_complements

_INDEFINITE_GARMENT = re.compile(
    r"\b(?:a matching garment|(?:some|any)thing|garment|piece|outfit|item|look|wear)\b",
    re.IGNORECASE,
)
_MATCHING = re.compile(r"\bmatch", re.IGNORECASE)


@dataclass(frozen=True)
class Interpretation:
    instruction: str
    negative: str = ""
    note: str = ""  # tells the user what was changed; empty if nothing was

    def update_options(self, options: SamplingOptions) -> SamplingOptions:
        if not self.negative:
            return options
        negative = ", ".join(filter(None, [self.negative, options.negative.strip()]))
        return options.model_copy(update={"negative": negative})


@dataclass
class Interpreter:
    """Interprets instructions for their seeds, and logs each distinct note once."""

    config: AdapterConfig
    classify: Callable[[Image.Image], Slot]
    cfg: float | None = None  # the sampling option, if it is known
    notes: list[str] = field(default_factory=list)

    def interpret(self, text: str, seed: Image.Image | Slot) -> Interpretation:
        """`seed` is the seed's image, or its slot if that is known."""
        result = interpret_instruction(
            text,
            self.config,
            lambda: seed if isinstance(seed, str) else self.classify(seed),
            self.cfg,
        )
        if result.note and result.note not in self.notes:
            self.notes.append(result.note)
            logging.getLogger(__name__).warning(result.note)
        return result


def interpret_instruction(
    text: str, config: AdapterConfig, get_seed_slot: Callable[[], Slot], cfg: float | None = None
) -> Interpretation:
    """`get_seed_slot` is called only if `text` names no garment."""
    if not isinstance(text, str):
        raise StyleFlowError(f"instructions must be strings, got {text!r}.")
    check_readable(text)
    if not text.strip() or is_literal(text) or config.family == "klein":
        return Interpretation(text)  # klein's text encoder is a language model
    original = phrase = get_garment_phrase(text)
    # A model with categories outside the vocabulary may know any word.
    categories = list_trained_categories(config)
    mini = config.small_base if categories and all(map(find_category, categories)) else None
    if mini:
        is_word = _load_word_test(mini.t5)
        _check_language(text)
        if (corrected := _correct_typos(text, is_word)) != text:
            phrase = get_garment_phrase(corrected)
    phrase, exclusions = split_exclusions(phrase)
    if mini and not _names_garment(phrase):
        _check_garment_is_unnamed(text, phrase, is_word)
        garment = _select_complement(get_seed_slot(), config, exclusions)
        phrase = _name_garment(phrase, garment, bool(_MATCHING.search(text)))
    if phrase == original:
        return Interpretation(text)
    phrase = get_garment_phrase(remove_article(phrase))  # the head noun may have changed
    # Without a negative pass, an exclusion is only removed from the instruction.
    has_negative_pass = not config.distilled if cfg is None else cfg != 1
    negative = exclusions.format_negative(phrase) if has_negative_pass else ""
    note = f'Read "{text}" as "{phrase}"' + (
        f', with the negative "{negative}"' if negative else ""
    )
    return Interpretation(phrase, negative, f"{note}.")


@functools.cache
def _load_word_test(t5: str) -> spelling.WordTest:
    """T5's vocabulary has a token for each common word, so it serves as the dictionary."""
    from ..models import hub  # slow to import

    vocabulary = hub.load_tokenizer(t5, "tokenizer.json").get_vocab()
    words = {token[1:].lower() for token in vocabulary if token.startswith("▁")}
    return lambda word: len(word) == 1 or word in words or word.removesuffix("s") in words


def _check_language(text: str) -> None:
    if words := spelling.find_foreign_words(text):
        raise StyleFlowError(
            f'The instruction "{text[:60]}" is not in English ({", ".join(words[:5])}), and this '
            "model reads no other language. Translate it."
        )


def _correct_typos(text: str, is_word: spelling.WordTest) -> str:
    """A word is corrected only if it supplies the garment or the colour that `text` lacks."""
    for word in reversed(spelling.find_unknown_words(text, is_word)):  # the noun is last
        candidates = [] if COLOUR_PATTERN.search(text) else list(NAMED_COLOURS)
        if not _names_garment(get_garment_phrase(text)):
            candidates += spelling.GARMENT_WORDS
        if correction := spelling.correct_word(word, candidates):
            text = re.sub(rf"\b{re.escape(word)}\b", correction, text, flags=re.IGNORECASE)
    return text


def _names_garment(phrase: str) -> bool:
    """The noun may follow the subject, as in "blue (cotton) jeans" or "no show socks"."""
    if find_garment_noun(phrase):
        return True
    is_indefinite = _INDEFINITE_GARMENT.search(split_subject(phrase)[0])  # "something with a belt"
    return not is_indefinite and any(map(find_garment_noun, spelling.WORD_PATTERN.findall(phrase)))


def _check_garment_is_unnamed(text: str, phrase: str, is_word: spelling.WordTest) -> None:
    """Reject a phrase that may name an unknown garment, since a complement would not be it."""
    subject, _ = split_subject(phrase)
    if _INDEFINITE_GARMENT.search(subject):
        return
    words = spelling.find_unknown_words(subject, is_word)
    is_noun_phrase = remove_article(subject) != subject or re.search(r"[^su]s$", subject)
    if is_noun_phrase and not COLOUR_PATTERN.fullmatch(subject.split()[-1]):
        words = subject.split()[-1:]
    if words:
        raise StyleFlowError(
            f'The instruction "{text[:60]}" names no garment that this model knows '
            f'({", ".join(words[:5])}). Name the garment in English, such as "a midi skirt".'
        )


def _select_complement(slot: Slot, config: AdapterConfig, exclusions: Exclusions) -> str:
    candidates = [
        text for index in range(3) for text in list_complements([slot], config, index)[:1]
    ]
    candidates += list_trained_categories(config)
    excluded = set(map(find_category, exclusions.garments))
    return next((text for text in candidates if find_category(text) not in excluded), "garment")


def _name_garment(phrase: str, garment: str, is_matching: bool) -> str:
    """Turn "something red for the office" into "red trousers for the office"."""
    subject, context = split_subject(phrase)
    modifiers = remove_article(_INDEFINITE_GARMENT.sub("", subject)).split()
    if is_matching and not _MATCHING.search(" ".join(modifiers)):
        modifiers.insert(0, "matching")
    return " ".join([*modifiers, remove_article(garment)]) + context

"""Check a user's text for Mini, and report each change. Other models get it as written."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from PIL import Image

from ..config.adapter import AdapterConfig
from ..config.options import SamplingOptions
from ..config.spec import get_spec
from ..errors import StyleFlowError
from .ambiguity import check_one_garment, split_exclusion
from .articles import remove_article
from .colours import replace_hex_colours
from .instructions import check_readable, get_garment_phrase, has_known_categories
from .slots import Slot, list_complements

_COMPLEMENT_REQUEST = re.compile(
    r"(?i)a matching garment|(?:something|what)(?: to| that)? (?:go|goes|match|matches)(?: with)?"
    r"(?: it| (?:this|these|my)(?: [\w-]+){0,3})?"
)


@dataclass(frozen=True)
class Interpretation:
    instruction: str
    negative: str = ""
    note: str = ""  # tells the user what was changed; empty if nothing was

    def update_options(self, options: SamplingOptions) -> SamplingOptions:
        negative = ", ".join(filter(None, [self.negative, options.negative]))
        return options.model_copy(update={"negative": negative})


@dataclass
class Interpreter:
    """Interprets instructions for their seeds, and logs each distinct note once."""

    config: AdapterConfig
    classify: Callable[[Image.Image], Slot]
    cfg: float | None = None  # the sampling option, if it is known
    has_adapter: bool = True
    notes: list[str] = field(default_factory=list)

    def interpret(self, text: str, seed: Image.Image | Slot) -> Interpretation:
        """`seed` is the seed's image, or its slot if that is known."""
        result = self.preview(text, seed)
        if result.note and result.note not in self.notes:
            self.notes.append(result.note)
            logging.getLogger(__name__).warning(result.note)
        return result

    def preview(self, text: str, seed: Image.Image | Slot = "top") -> Interpretation:
        """Like `interpret`, without logging. `seed` is classified only for its complement."""
        if not isinstance(text, str):
            raise StyleFlowError(f"instructions must be strings, got {text!r}.")
        check_readable(text)
        if not text.strip() and not self.has_adapter:
            raise StyleFlowError("An instruction is empty. Without an adapter, name the garment.")
        if not get_spec(self.config).restricts_categories:
            return Interpretation(text)
        original = get_garment_phrase(text).rstrip(".!?")
        phrase, negative = split_exclusion(replace_hex_colours(original))
        if not phrase or _COMPLEMENT_REQUEST.fullmatch(phrase):
            slot = seed if isinstance(seed, str) else self.classify(seed)
            garments = [*list_complements([slot], self.config, 0), *self.config.categories, "item"]
            modifier = "matching" if "match" in phrase.lower() else ""
            phrase = get_garment_phrase(f"{modifier} {remove_article(garments[0])}")
        elif has_known_categories(self.config):
            check_one_garment(phrase, self.config)
        if phrase == original:
            return Interpretation(text)
        if self.cfg == 1 or (self.cfg is None and self.config.distilled):
            negative = ""  # without a negative pass, the exclusion is only removed from the text
        suffix = f', with the negative "{negative}"' if negative else ""
        return Interpretation(phrase, negative, f'Read "{text}" as "{phrase}"{suffix}.')

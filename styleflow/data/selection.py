"""Select a table's columns, and its products and pairs by category."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from ..config.validation import FrozenModel
from ..errors import StyleFlowError
from ..text.categories import expand_categories, normalize_category


class DataSelection(FrozenModel):
    columns: tuple[str, ...] = ()
    """Maps a table's headers to fields: FIELD=HEADER, such as image="Image Src" category=Type."""
    seed_categories: tuple[str, ...] = ()
    """The categories to use as seeds. Required for a table of outfits."""
    target_categories: tuple[str, ...] = ()
    """The categories to use as targets. Required for a table of outfits."""


def select_categories(names: Sequence[str], available: Counter[str], option: str) -> set[str]:
    """Return the members of `available` that `names` select.

    A name selects its own spellings. If it has none, a general name such as "shoes" selects each
    category that is a kind of it.
    """
    selected = set()
    for name in names:
        key = _fold_category(name)
        matches = {category for category in available if _fold_category(category) == key}
        matches = matches or {category for category in available if _is_kind_of(category, name)}
        if not matches:
            raise StyleFlowError(
                f'{option} has "{name}", but no row has that category. '
                f"Use some of: {format_categories(available)}."
            )
        selected |= matches
    return selected


def describe_related_categories(
    names: Sequence[str], unselected: Counter[str], option: str
) -> list[str]:
    """Return a note for each name that may have been meant to include an unselected category."""
    notes = []
    for name in names:
        related = Counter({key: n for key, n in unselected.items() if _is_kind_of(key, name)})
        if related:
            notes.append(
                f'Left out: the categories {format_categories(related)}, which "{name}" does not '
                f"select. To use them, add them to {option}."
            )
    return notes


def format_categories(counts: Counter[str]) -> str:
    totals = Counter(unicodedata.normalize("NFC", name) for name in counts.elements())
    entries = [f"{name} ({count:,})" for name, count in totals.most_common(50) if name]
    return ", ".join(entries) or "(every category cell is empty)"


@functools.lru_cache(4096)
def _fold_category(name: str) -> str:
    """Return a key that ignores case, punctuation and plurals: "T-Shirts" equals "t shirt"."""
    words = re.findall(r"\w+", unicodedata.normalize("NFKC", name).casefold())
    return "".join(re.sub(r"(?<=ss|ch|sh)es$|(?<!s)s$", "", word) for word in words)


def _is_kind_of(category: str, name: str) -> bool:
    general_name = normalize_category(name)
    if _fold_category(general_name) != _fold_category(name):
        return False  # "boots" is specific, and does not include sandals
    kinds = expand_categories([general_name]) if general_name == "bottoms" else {general_name}
    return normalize_category(category) in kinds

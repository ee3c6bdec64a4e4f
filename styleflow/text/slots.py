"""An outfit's slots: the position in which each category is worn, and what completes an outfit."""

from collections.abc import Collection
from typing import Literal

from ..config.adapter import AdapterConfig
from .categories import expand_categories, find_category
from .instructions import get_garment_phrase, is_supported

Slot = Literal["top", "bottom", "dress", "jacket", "shoes", "bag", "accessory"]

_CATEGORY_SLOTS: dict[str, Slot] = {
    **dict.fromkeys(expand_categories(["bottoms"]), "bottom"),
    **dict.fromkeys(("top", "bra"), "top"),
    **dict.fromkeys(("dress", "jumpsuit", "suit", "swimwear", "nightwear"), "dress"),
    "jacket": "jacket",
    "shoes": "shoes",
    "bag": "bag",
}
# In order of priority. Successive looks cycle through a slot's instructions.
_DEFAULT_INSTRUCTIONS: dict[Slot, tuple[str, ...]] = {
    "top": ("a shirt", "a sweater", "a t-shirt"),
    "bottom": ("trousers", "a midi skirt", "jeans"),
    "jacket": ("a blazer", "a coat", "a jacket"),
    "shoes": ("loafers", "ankle boots", "sneakers"),
    "bag": ("a tote bag", "a shoulder bag", "a crossbody bag"),
}


def find_slot(text: str) -> Slot | None:
    """Return the slot of the garment that an instruction or a category name refers to."""
    category = find_category(get_garment_phrase(text))
    return _CATEGORY_SLOTS.get(category, "accessory") if category else None


def are_exclusive(first: Slot, second: Slot) -> bool:
    """Return whether an outfit has at most one of the two."""
    is_repeated = first == second != "accessory"
    return is_repeated or {first, second} in ({"dress", "top"}, {"dress", "bottom"})


def list_complements(slots: Collection[Slot], config: AdapterConfig, look_index: int) -> list[str]:
    """Return an instruction for each slot that `slots` lack and that the model can generate."""
    complements = []
    for slot, instructions in _DEFAULT_INSTRUCTIONS.items():
        supported = [text for text in instructions if is_supported(text, config)]
        if supported and not any(are_exclusive(slot, other) for other in slots):
            complements.append(supported[look_index % len(supported)])
    return complements

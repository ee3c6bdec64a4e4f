"""The kinds of product that a catalogue distinguishes, which are finer than categories."""

import functools

from ..text.categories import find_category, find_garment_noun
from ..text.instructions import get_garment_phrase
from ..text.slots import Slot

OTHER_KIND = "other"  # not a piece of a look: perfume, homeware, underwear, swimwear, nightwear
_KINDS_BY_SLOT: dict[Slot, str] = {
    "top": "t-shirt shirt sweater vest",
    "bottom": "trousers jeans shorts skirt",
    "dress": "dress jumpsuit",
    "jacket": "jacket blazer coat",
    "shoes": "shoes sandals boots sneakers",
    "bag": "bag",
    "accessory": f"jewellery belt scarf hat glasses gloves {OTHER_KIND}",
}
# In the order of a score file's classifier.
KIND_SLOTS = {kind: slot for slot, kinds in _KINDS_BY_SLOT.items() for kind in kinds.split()}
KINDS = tuple(KIND_SLOTS)
_NOUNS_BY_KIND = {
    "t-shirt": "t-shirt tshirt tee tank camisole cami bodysuit",
    "shirt": "shirt blouse overshirt",
    "sweater": "sweater jumper pullover cardigan turtleneck knitwear hoodie sweatshirt",
    "vest": "vest",
    "jacket": "bomber",
    "blazer": "blazer",
    "coat": "coat raincoat overcoat parka trench trenchcoat peacoat",
    "shoes": "loafer pump moccasin brogue flats oxfords ballerinas",
    "sandals": "sandal slides",
    "boots": "boot bootie",
    "sneakers": "sneaker trainer",
}
_NOUN_KINDS = {noun: kind for kind, nouns in _NOUNS_BY_KIND.items() for noun in nouns.split()}
_CATEGORY_KINDS = (
    {kind: kind for kind in KINDS}
    | {str(slot): _KINDS_BY_SLOT[slot] for slot in _KINDS_BY_SLOT if slot != "dress"}
    | dict.fromkeys(("culottes", "joggers", "leggings"), "trousers")
    | {"bottoms": _KINDS_BY_SLOT["bottom"], "suit": "jumpsuit"}
)


@functools.lru_cache(4096)
def find_kinds(text: str) -> frozenset[str]:
    """Return the kinds that `text` may name: one for "boots", four for "footwear", or none."""
    phrase = get_garment_phrase(text)
    if not (category := find_category(phrase)):
        return frozenset()
    noun = find_garment_noun(phrase)
    kind = next((_NOUN_KINDS[n] for n in (noun, noun[:-1]) if n in _NOUN_KINDS), None)
    return frozenset([kind] if kind else _CATEGORY_KINDS.get(category, OTHER_KIND).split())


def find_product_kinds(category: str, name: str) -> frozenset[str]:
    """`name` can only narrow a known `category`. Without one, it may be a perfume's name."""
    # In a taxonomy path such as "Clothing > Skirts", the last level is the most specific.
    kinds = next(filter(None, map(find_kinds, reversed(category.split(">")))), frozenset[str]())
    named_kinds = find_kinds(name)
    return kinds & named_kinds or kinds or (named_kinds and named_kinds | {OTHER_KIND})

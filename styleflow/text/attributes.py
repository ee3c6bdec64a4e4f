"""Combine free text with attribute fields into one instruction."""

import dataclasses
import re
from collections.abc import Mapping

from .articles import remove_article
from .categories import find_garment_noun, split_subject
from .colours import replace_colour
from .instructions import Attributes, DetailLevel, build_instruction, get_garment_phrase

ATTRIBUTE_NAMES = tuple(field.name for field in dataclasses.fields(Attributes))


def combine_attributes(text: str, attributes: Mapping[str, str], level: DetailLevel) -> str:
    """`level` selects among `attributes`, whose category and colour replace those of `text`."""
    values = {name: " ".join(attributes.get(name, "").split()) for name in ATTRIBUTE_NAMES}
    if not any(values.values()):
        return text.strip()
    if not text.strip():
        return build_instruction(Attributes(**values), level)
    modifier_names = {"high": ("colour", "fit", "material"), "medium": ("colour", "fit")}
    modifiers = {name: values[name] for name in modifier_names.get(level, ()) if values[name]}
    phrase = remove_article(get_garment_phrase(text))
    subject, suffix = split_subject(replace_colour(phrase, "") if "colour" in modifiers else phrase)
    if values["category"]:
        noun = re.escape(find_garment_noun(subject))
        subject = f"{re.sub(noun, '', subject, count=1, flags=re.IGNORECASE)} {values['category']}"
    if level == "high" and values["details"]:
        conjunction = "and" if "with" in suffix.split() else "with"
        suffix += f" {conjunction} {values['details'].removeprefix('with ')}"
    new_modifiers = [
        word for word in modifiers.values() if f" {word} ".lower() not in f" {subject} ".lower()
    ]
    return get_garment_phrase(" ".join([*new_modifiers, subject, suffix]))

"""Describe one target in two stages, a caption and then instructions, and validate the result."""

import functools
import re

from styleflow.config.validation import FrozenModel
from styleflow.html_pages import encode_data_url
from styleflow.images.io import load_image
from styleflow.text.categories import find_garment_noun, find_requested_categories
from styleflow.text.instructions import Attributes, build_instruction

from .client import DescriptionError, VlmClient

_IMAGE_SIDE = 768
# Prompts are part of the cache key: editing one repeats the paid requests of existing runs.
_CAPTION_PROMPT = (
    "This is a product photo of one garment. Describe only the garment, in lower-case English. "
    "category: its plain name, such as jeans, skirt or blouse. colour: its main colours. "
    "fit: its cut or length. material: what it appears to be made of. "
    "style: its pattern and visible details, as a phrase that could follow the word 'with'."
)
_REWRITE_PROMPT = (
    "Turn this caption of a garment into three one-sentence requests to an image generator. "
    "low: 'Generate an image of' and the category alone. "
    "medium: 'Generate an image of', the colour, the fit if it helps, and the category. "
    "high: 'An image of', then colour, fit, material, category and style, in at most 35 words. "
    "Add nothing that the caption does not say.\n"
)
_PLAIN_PROMPTS = {
    "category": "What garment is shown in this product photo?",
    "colour": "What color is the clothing? Answer with one word.",
    "fit": "What is the fit or length of the clothing? Answer with one word.",
    "material": "What fabric is the clothing made of? Answer with one word.",
    "style": "What pattern does the clothing have? Answer with one word.",
}
_EMPTY_ANSWERS = ("no", "none", "yes", "solid", "plain")
_STOP_WORDS = frozenset("generate create an a the image photo picture of pair".split())


class Caption(FrozenModel):
    category: str
    colour: str
    fit: str
    material: str
    style: str


class Instructions(FrozenModel):
    high: str
    medium: str
    low: str


def describe_target(client: VlmClient, path: str, digest: str) -> dict[str, str]:
    """Return the target's table cells. `doubt` gives the reasons for a manual review."""
    get_url = functools.cache(lambda: encode_data_url(load_image(path, _IMAGE_SIDE), _IMAGE_SIDE))
    try:
        if client.service.plain:
            answers = {key: client.query(p, digest, get_url) for key, p in _PLAIN_PROMPTS.items()}
            caption = _parse_plain_answers(answers)
        else:
            response = client.query(_CAPTION_PROMPT, digest, get_url, Caption)
            caption = Caption.model_validate_json(response)
        if not caption.category.strip():
            raise DescriptionError("the model returned no category")
        attributes = Attributes(*dict(caption).values())
        templated = {key: build_instruction(attributes, key) for key in ("high", "medium", "low")}
        instructions = templated
        if not client.service.plain:
            prompt = _REWRITE_PROMPT + caption.model_dump_json()
            response = client.query(prompt, digest="", get_url=None, schema=Instructions)
            instructions = dict(Instructions.model_validate_json(response))
    except DescriptionError as error:
        return {"doubt": str(error)}
    errors = _validate_instructions(instructions, caption)
    reasons = [f"{level} {error}" for level, error in errors.items()]
    if not find_requested_categories(caption.category):
        reasons.append(f'"{caption.category}" is not a known garment category')
    fallbacks = {level: templated[level] for level in errors}
    return vars(attributes) | instructions | fallbacks | {"doubt": "; ".join(reasons)}


def _validate_instructions(instructions: dict[str, str], caption: Caption) -> dict[str, str]:
    """Return errors by level: low must name only the category, and the others also the colour."""
    category, errors = _split_words(caption.category), {}
    colour = _split_words(caption.colour) - {"and", "with"}
    if _split_words(instructions["low"]) != category:
        errors["low"] = "did not name only the category"
    for level in ("medium", "high"):
        words = _split_words(instructions[level])
        if not (category <= words and colour & words):
            errors[level] = "omitted the category or the colour"
    return errors


def _split_words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower())) - _STOP_WORDS


def _parse_plain_answers(answers: dict[str, str]) -> Caption:
    """Small models answer in sentences: "The skirt is dark blue." -> "dark blue"."""
    fields: dict[str, str] = {}
    for name, answer in answers.items():
        sentence = re.split(r"[.\n]", answer.lower())[0]
        predicate = re.split(r"\b(?:is|are|has|have|shows|made of)\b(?: an?\b)?", sentence)[-1]
        phrase = " ".join(re.findall(r"[\w-]+", predicate)[:4])
        if name == "category":
            fallback = phrase if len(phrase.split()) <= 2 else ""
            phrase = find_garment_noun(predicate) or find_garment_noun(sentence) or fallback
        elif phrase in _EMPTY_ANSWERS or phrase in fields.values() or find_garment_noun(phrase):
            phrase = ""
        fields[name] = phrase
    fields["style"] = fields["style"] and f"a {fields['style'].removesuffix(' pattern')} pattern"
    return Caption(**fields)

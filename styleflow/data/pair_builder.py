"""Build a `Pair`, with its split and instructions, from the fields of a table's row."""

import functools
import os
import re
import sys
from pathlib import Path

from ..errors import StyleFlowError
from ..text.categories import normalize_category
from ..text.instructions import DETAIL_LEVELS, Attributes, build_instruction
from .columns import BENCHMARK, SAVED_PAIRS
from .decoding import read_text
from .discovery import SPLIT_ALIASES, parse_split_name
from .image_paths import ImageResolver
from .moved_files import MovedFileFinder
from .pair import Pair
from .table_reader import Table

_TEMPLATE_PATTERN = re.compile(r"A photo of an? +(.+?) *, on white", re.IGNORECASE)
_NUMBER_PATTERN = re.compile(r"[\d.]+")

_normalize_category = functools.lru_cache(4096)(normalize_category)
_build_instruction = functools.lru_cache(4096)(build_instruction)


class PairBuilder:
    def __init__(self, table: Table, has_sibling_tables: bool) -> None:
        self._table, self._source = table, table.name
        directory = table.path.resolve().parent
        file_split, base_name = parse_split_name(table.path.stem)
        self.default_split = parse_split_name(table.sheet)[0] or file_split
        if table.schema is BENCHMARK:
            root = table.path.absolute().parent.parent.resolve()
            self._dataset, directory = root.name, root / "img"
        else:  # train.csv and test.csv are one dataset
            name = base_name if has_sibling_tables else table.path.stem
            self._dataset = re.sub(r"[^\w-]+", "-", name).strip("-") or "pairs"
        self._resolver = ImageResolver(directory)
        self._moved_files = MovedFileFinder(directory)

    def create_pair(self, row_number: int, fields: dict[str, str]) -> Pair:
        """Also completes `fields` with what the layout implies, such as a benchmark's category."""
        if self._table.schema is BENCHMARK:
            return self._create_benchmark_pair(row_number, fields)
        seed, target = (self._resolver.resolve_cell(fields[name]) for name in ("seed", "target"))
        pair = Pair(seed, target, self._dataset, self._source, row_number)
        pair.split = _parse_split(fields.get("split", ""), pair)
        pair.group = sys.intern(fields.get("group", ""))
        if self._table.schema is SAVED_PAIRS:
            for name in ("dataset", "id", "category", *DETAIL_LEVELS):
                setattr(pair, name, sys.intern(fields.get(name, "")))
            pair.seed, pair.target = self._moved_files.find_pair(
                seed, target, fields["target_digest"]
            )
            return pair
        pair.default_split = self.default_split
        if not fields.get("high") and not fields.get("instruction"):
            fields["instruction"] = _read_caption_file(target)
        _set_instructions(pair, fields)
        return pair

    def _create_benchmark_pair(self, row_number: int, fields: dict[str, str]) -> Pair:
        ids = [fields[name] for name in BENCHMARK.required]
        seed, target = (self._resolver.resolve_cell(f"{image_id}.jpg") for image_id in ids)
        pair = Pair(seed, target, self._dataset, self._source, row_number, split=self.default_split)
        pair.id = "_".join(ids) if re.fullmatch(r"[0-9A-Za-z-]+", "".join(ids)) else ""
        template_match = _TEMPLATE_PATTERN.match(fields.get("template", ""))
        fields["category"] = fields.get("type_new") or (template_match[1] if template_match else "")
        _set_instructions(pair, fields)
        return pair


def _parse_split(cell: str, pair: Pair) -> str:
    if cell and cell.lower() not in SPLIT_ALIASES:
        raise StyleFlowError(
            f'{pair.origin}: the split "{cell}" is unknown. '
            "Use train, valid or test, or leave it empty."
        )
    return SPLIT_ALIASES.get(cell.lower(), "")


def _read_caption_file(image_path: str) -> str:
    for path in (f"{os.path.splitext(image_path)[0]}.txt", f"{image_path}.txt"):
        if image_path and os.path.isfile(path):
            return read_text(Path(path))
    return ""


def _set_instructions(pair: Pair, fields: dict[str, str]) -> None:
    """Copy the row's instructions to `pair`, and build missing ones from the row's attributes."""
    instructions = {level: fields.get(level, "") for level in DETAIL_LEVELS}
    instructions["high"] = instructions["high"] or fields.get("instruction", "")
    values = (fields.get(name, "") for name in Attributes.__annotations__)
    # A number is a shop's code for the attribute, and means nothing to the text encoder.
    attributes = Attributes(*("" if _NUMBER_PATTERN.fullmatch(text) else text for text in values))
    if attributes.category:
        pair.category = _normalize_category(attributes.category)
        has_attributes = {
            "high": attributes.material or attributes.details,
            "medium": attributes.colour or attributes.fit,
        }
        for level in DETAIL_LEVELS:
            if not instructions[level] and has_attributes.get(level, True):
                instructions[level] = _build_instruction(attributes, level)
    instructions["high"] = instructions["high"] or fields.get("name", "")
    for level, text in instructions.items():
        setattr(pair, level, sys.intern(" ".join(text.split())))

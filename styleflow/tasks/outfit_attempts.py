"""Count how often `redo` has selected each piece, so that a rerun without a state keeps it."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import NonNegativeInt, ValidationError

from ..config.validation import FrozenModel
from ..errors import StyleFlowError
from ..storage.files import write_text
from ..text.slots import find_slot
from .outfit_directory import OUTFIT_KIND

_FILENAME = "outfit.json"

PieceKey = tuple[int, str]  # (look index, instruction)


class _AttemptFile(FrozenModel):
    format_version: Literal[1] = 1
    attempts: dict[str, NonNegativeInt]  # keyed by "SEED_DIGEST/LOOK_INDEX/INSTRUCTION"


class AttemptCounts:
    def __init__(self, directory: Path, seed_digest: str) -> None:
        self._path, self._seed_digest = directory / _FILENAME, seed_digest
        content = self._path.read_bytes() if self._path.exists() else '{"attempts": {}}'
        try:
            self._counts = _AttemptFile.model_validate_json(content).attempts
        except ValidationError:
            raise StyleFlowError(
                f"{self._path} has been edited, or is from a later version. Delete it to return "
                "to each piece's first attempt, or update StyleFlow."
            ) from None

    def get_count(self, look_index: int, instruction: str) -> int:
        return self._counts.get(self._get_key(look_index, instruction), 0)

    def increment(self, pieces: Iterable[PieceKey]) -> None:
        self._counts |= {self._get_key(*piece): self.get_count(*piece) + 1 for piece in pieces}

    def save(self) -> None:
        if self._counts:
            content = _AttemptFile(attempts=self._counts).model_dump_json(indent=2)
            write_text(self._path, content, OUTFIT_KIND)

    def _get_key(self, look_index: int, instruction: str) -> str:
        return f"{self._seed_digest}/{look_index}/{instruction}"


def parse_redo(entries: Sequence[str], looks: Sequence[Sequence[str]]) -> set[PieceKey]:
    """An entry is "LOOK:PIECE", "LOOK" or "PIECE". PIECE is a slot, or words of an instruction."""
    pieces = [(index, text) for index, look in enumerate(looks) for text in look]
    keys: set[PieceKey] = set()
    for entry in entries:
        match = re.fullmatch(r"(?:look )?(\d{0,4}) ?:? ?(.*)", " ".join(entry.lower().split()))
        assert match
        number, words = match.groups()
        selected = {key for key in pieces if not number or int(number) == key[0] + 1}
        selected = _select_pieces(selected, words) if words else selected
        if not selected or not entry.strip():
            texts = dict.fromkeys(text for _, text in pieces)
            raise StyleFlowError(
                f'redo: "{entry[:60]}" matches no generated piece. Use LOOK:PIECE, with a look '
                f"from 1 to {len(looks)} and a word from one of: {', '.join(texts)}."
            )
        keys |= selected
    return keys


def _select_pieces(pieces: set[PieceKey], words: str) -> set[PieceKey]:
    """Match a slot or whole words. "shirt" selects a shirt, and not also a shirt dress."""
    pattern = rf"(?<![\w-]){re.escape(words)}(e?s)?(?![\w-])"
    named = {key for key in pieces if re.search(pattern, key[1].lower())}
    in_slot = {key for key in pieces if words == find_slot(key[1])}
    return in_slot or {key for key in named if find_slot(key[1]) == find_slot(words)} or named

"""The packaged Mini's distilled adapter, which its `draft` preset samples with.

The file has no base weights. Its header names the digest of the file that it was distilled from.
"""

from dataclasses import replace
from pathlib import Path

from .serialization import MINI_PATH, load_adapter, read_header, save_adapter
from .weights import Adapter

DRAFT_PATH = MINI_PATH.with_stem("styleflow-mini-draft")
_TEACHER_KEY = "styleflow_teacher"


def save_draft_adapter(student: Adapter, teacher_digest: str, path: Path) -> None:
    save_adapter(replace(student, base_weights={}), path, {_TEACHER_KEY: teacher_digest})


def find_draft_adapter(teacher_digest: str, strength: float) -> Adapter | None:
    """Return None unless the teacher is the packaged Mini, at the strength that was distilled."""
    is_teacher = strength == 1 and teacher_digest == read_header(DRAFT_PATH)[_TEACHER_KEY]
    return load_adapter(DRAFT_PATH) if is_teacher else None

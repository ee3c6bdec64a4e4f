"""Atomic writes, directory locks and disk space checks."""

import contextlib
import json
import logging
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock

from ..errors import StyleFlowError
from .hashing import hash_file
from .ownership import record_output


@contextlib.contextmanager
def atomic_write(path: Path, kind: str = "") -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the block raises no exception.

    With a `kind`, the file is recorded as an output, which `check_outputs` lets that kind replace.
    """
    temp_path = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temp_path
        with temp_path.open("rb+") as file:
            os.fsync(file.fileno())
        if kind:
            record_output(path, kind, hash_file(temp_path))
        _replace_file(temp_path, path)
    except OSError as error:
        cause = f"{path} could not be written ({error.strerror or error})"
        raise StyleFlowError(f"{cause}. Free some disk space, or choose a writable path.") from None
    finally:
        with contextlib.suppress(OSError):
            temp_path.unlink()


def _replace_file(source: Path, path: Path) -> None:
    try:
        source.replace(path)
    except PermissionError:  # Windows cannot replace a file that a viewer has open
        raise StyleFlowError(
            f"{path} is open in another program, or is read-only. Close it, and run again."
        ) from None


def encode_text(text: str) -> bytes:
    """Encode as UTF-8. An undecodable byte of a file name becomes an escape that JSON reads."""
    return text.encode("utf-8", "backslashreplace")


def to_display_text(text: str) -> str:
    """Replace the surrogates that represent the undecodable bytes of a file name with U+FFFD."""
    return re.sub(r"[\ud800-\udfff]", "\ufffd", text)


def write_bytes(path: Path, content: bytes, kind: str = "") -> None:
    with atomic_write(path, kind) as temp_path:
        temp_path.write_bytes(content)


def write_text(path: Path, text: str, kind: str = "") -> None:
    write_bytes(path, encode_text(text), kind)


def write_json(path: Path, content: object, kind: str = "") -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n", kind)


@contextlib.contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock. The OS releases it when the process exits, so it is never stale."""
    lock = filelock.FileLock(directory / ".styleflow.lock")  # filelock truncates this file
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        message = f"{directory} is in use by another process. Wait, or choose another directory."
        raise StyleFlowError(message) from None
    except OSError as error:
        message = f"{directory} cannot be written to ({error.strerror}). Choose another directory."
        raise StyleFlowError(message) from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def lock_on_main_process(directory: Path) -> Iterator[bool]:
    """Lock `directory` on rank 0 of a distributed launch. Yield whether this is rank 0."""
    is_main_process = os.environ.get("RANK", "0") == "0"
    with lock_directory(directory) if is_main_process else contextlib.nullcontext():
        yield is_main_process


def get_cache_directory() -> Path:
    return Path(os.environ.get("STYLEFLOW_CACHE") or Path.home() / ".cache" / "styleflow")


def warn_unwritable_cache(error: StyleFlowError) -> None:
    message = "Continuing without the cache, which STYLEFLOW_CACHE relocates: %s"
    logging.getLogger(__name__).warning(message, error)


def check_disk_space(directory: Path, required_bytes: int, remedy: str) -> None:
    ancestors = (directory.absolute(), *directory.absolute().parents)
    free_bytes = shutil.disk_usage(next(filter(Path.exists, ancestors))).free
    if required_bytes > free_bytes:
        raise StyleFlowError(
            f"{directory} needs {format_byte_count(required_bytes)} of disk space, and "
            f"{format_byte_count(free_bytes)} is free. {remedy}"
        )


def format_byte_count(byte_count: int) -> str:
    for unit, unit_size in {"GB": 10**9, "MB": 10**6, "kB": 10**3}.items():
        if byte_count >= unit_size:
            return f"{byte_count / unit_size:,.2f} {unit}"
    return f"{byte_count} B"

"""The packaged example images, which users refer to by paths that start with `examples/`."""

import os
from pathlib import Path

from .errors import StyleFlowError

_ASSETS_DIRECTORY = Path(__file__).parent / "assets"


def list_example_seeds() -> list[str]:
    """Return every example except the catalogue's, with those in `seeds/` first."""
    names = [name for name in _glob_assets("examples/*/*.*") if "/catalog/" not in name]
    return sorted(names, key=lambda name: "/seeds/" not in name)


def find_example(name: str | Path) -> Path | None:
    name = Path(name).as_posix()
    return _ASSETS_DIRECTORY / name if name in _glob_assets("examples/**/*") else None


def resolve_example_path(path: Path) -> Path:
    """An existing file takes precedence over an example with the same path."""
    return path if path.exists() else find_example(path) or path


def find_input_path(name: str | Path) -> Path:
    """Like `resolve_example_path`, but raise if `name` does not exist."""
    if not (path := Path(name) if os.path.exists(name) else find_example(name)):
        raise StyleFlowError(f"{name}: no such file or directory. Check the path.")
    return path


def _glob_assets(pattern: str) -> list[str]:
    paths = _ASSETS_DIRECTORY.glob(pattern)
    return [path.relative_to(_ASSETS_DIRECTORY).as_posix() for path in paths]

"""Shorten a command's start and exit, which take longer than one image from Mini."""

import atexit
import contextlib
import gc
import os
import sys
from collections.abc import Iterator

_LAZY_PACKAGES = ("diffusers.", "transformers.", "styleflow.")


@contextlib.contextmanager
def defer_imports() -> Iterator[None]:
    """Make the imports of `_LAZY_PACKAGES` lazy, and pause garbage collection. Needs Python 3.15.

    The objects that exist afterwards are frozen, so that no later collection traverses them.
    This suits a process that loads one model and then exits. It has no effect after PyTorch loads.
    """
    if "torch" in sys.modules:
        yield
        return
    mode, import_filter = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(lambda importer, *_: (importer or "").startswith(_LAZY_PACKAGES))
    sys.set_lazy_imports("all")
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        atexit.register(gc.unfreeze)  # extension modules would report frozen objects as leaks
        gc.enable()
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(import_filter)


@contextlib.contextmanager
def skip_teardown() -> Iterator[None]:
    """If the block succeeds, exit without deallocating the modules, which takes seconds.

    The handler is registered first, so it runs after those of the libraries.
    """
    atexit.register(_exit_immediately)
    try:
        yield
    except BaseException:
        atexit.unregister(_exit_immediately)
        raise


def _exit_immediately() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)

"""Control when ComfyUI's process collects reference cycles."""

import gc
from unittest import mock

_COLLECT_PATCH = mock.patch.object(gc, "collect", lambda *_: 0)  # ComfyUI calls it after a prompt


def pause_collection():
    gc.disable()
    _COLLECT_PATCH.start()
    return {"ui": {}}


def resume_collection():
    _COLLECT_PATCH.stop()
    gc.enable()
    gc.collect()
    return {"ui": {}}

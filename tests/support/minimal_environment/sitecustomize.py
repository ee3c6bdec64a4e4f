"""On PYTHONPATH, blocks the import of packages that a default ComfyUI install does not have."""

import sys

sys.modules.update(dict.fromkeys(["diffusers", "peft", "accelerate", "pillow_heif", "tyro"]))

"""The ComfyUI nodes, one per module. `comfyui/` has the code that uses ComfyUI internals."""

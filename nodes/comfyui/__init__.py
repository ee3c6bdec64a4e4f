"""StyleFlow on ComfyUI's MODEL, CLIP and VAE. Only `flux*` and `mini` are family-specific."""

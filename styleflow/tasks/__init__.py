"""Multi-image workflows that the headless pipeline and the ComfyUI nodes share."""

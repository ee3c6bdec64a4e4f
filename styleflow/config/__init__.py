"""Settings and constants. Importable without torch or diffusers."""

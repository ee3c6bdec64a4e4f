"""FLUX.2 klein, which reads the seed as a reference image."""

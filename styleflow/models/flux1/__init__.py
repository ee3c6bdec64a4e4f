"""FLUX.1, whose architecture Mini shares."""

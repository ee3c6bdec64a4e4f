"""The speed benchmark: `python -m evaluation speed`."""

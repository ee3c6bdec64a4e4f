"""Score StyleFlow, or any other method: `python -m evaluation --help`."""

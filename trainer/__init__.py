"""Train a StyleFlow adapter: `python -m trainer --help`."""

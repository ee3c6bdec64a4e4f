"""Subcommands of `python -m styleflow`. Each imports PyTorch only after parsing arguments."""

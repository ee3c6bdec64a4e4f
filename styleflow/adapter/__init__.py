"""The adapter: its configuration, weights and file format."""

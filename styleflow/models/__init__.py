"""The model families: everything that differs between base models."""

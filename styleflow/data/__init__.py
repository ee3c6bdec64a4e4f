"""Datasets of (seed, target) image pairs, shared by the trainer and the evaluation."""

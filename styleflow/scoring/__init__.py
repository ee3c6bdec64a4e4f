"""Garment embeddings, their classification, and the compatibility score."""

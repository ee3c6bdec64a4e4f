"""Train a compatibility score from a shop's outfits."""

"""Image loading, saving, preprocessing and comparison."""

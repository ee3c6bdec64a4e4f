"""Write instructions for pairs that have none: a caption of each target, then three levels."""

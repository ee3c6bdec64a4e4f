"""Several runs side by side, in the form of the paper's Tables 1 and 2."""

"""The settings and the instruction that a PNG stores."""

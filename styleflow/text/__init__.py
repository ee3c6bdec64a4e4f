"""Instructions, garment categories and padding folding."""

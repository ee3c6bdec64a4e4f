"""Backbone networks, their cached features, and the metrics and statistics built on them."""

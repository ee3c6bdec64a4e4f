"""Sampling options, rectified flow and the guided sampler."""

"""Devices, offloading, CUDA graphs and quantization."""

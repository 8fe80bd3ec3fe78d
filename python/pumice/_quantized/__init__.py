"""Quantized weights, which stay packed as they are used."""

"""Lowers PyTorch's graphs for the engine. Importing this is slow, so it is put off."""

"""The network, in PyTorch. `source_batch`, `graphs` and `packing` compute its indices in NumPy."""

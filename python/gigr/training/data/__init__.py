"""Training pairs and batches."""

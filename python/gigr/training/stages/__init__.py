"""The stages of a run before and after the training loop."""

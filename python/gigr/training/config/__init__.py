"""The settings and inputs of a run."""

"""Translation and recognition metrics, and significance tests."""

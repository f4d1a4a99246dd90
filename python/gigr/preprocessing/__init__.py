"""Converts a gloss line to source tokens, for both training and translation."""

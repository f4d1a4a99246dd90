"""Checks that a translation expresses its source: coverage, warnings, alignment and confidence."""

"""Translates gloss lines to text: the translator, its search and its engines."""

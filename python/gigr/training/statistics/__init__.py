"""Corpus statistics that are learned before training."""

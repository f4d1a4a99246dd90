"""The files of a model directory: settings, metadata, subwords and weights. Imports no torch."""

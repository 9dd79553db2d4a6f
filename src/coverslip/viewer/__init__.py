"""Slides and their layers, in a browser or in QuPath."""

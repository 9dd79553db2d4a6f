"""Slides and cohorts with a known answer, for the demo and the tests."""

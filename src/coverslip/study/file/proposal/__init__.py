"""Proposing a study's columns from its tables. What the tables leave open is written as a comment."""

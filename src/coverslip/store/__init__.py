"""Files that hold finished work: keys, atomic writes and feature files."""

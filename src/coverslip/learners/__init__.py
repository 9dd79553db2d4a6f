"""Models that are fitted on training samples and then predict. All that is learned is learned inside `fit`."""

"""From a study file to samples, outcomes and folds, before any heavy work."""

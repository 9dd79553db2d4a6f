"""From tables and files to samples and folds. Ids are text, and nobody is left out without a reason."""

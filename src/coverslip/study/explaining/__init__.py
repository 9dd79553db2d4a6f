"""Heat maps for a study, and what its report shows of them."""

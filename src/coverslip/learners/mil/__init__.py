"""The survival paper's four multiple-instance heads, and their training."""

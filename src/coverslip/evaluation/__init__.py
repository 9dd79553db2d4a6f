"""Cross-validation, and what its predictions show."""

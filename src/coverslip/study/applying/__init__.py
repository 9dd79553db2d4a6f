"""A saved model on new data: `predict` and `validate`."""

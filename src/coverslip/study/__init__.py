"""The study file, the saved model, and the steps from the one to the other."""

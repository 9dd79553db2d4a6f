"""What is predicted. An outcome owns its losses, its strata and its metrics, so nothing else branches on the task."""

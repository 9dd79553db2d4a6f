"""Sending work to Dask, and starting its workers as batch jobs."""

"""Units of work on Dask. Each Dask worker supervises its own processes, as a single machine does."""

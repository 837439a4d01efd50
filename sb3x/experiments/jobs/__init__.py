"""Training runs as jobs on a Dask cluster, for `sb3x sweep` and `sb3x tune`."""

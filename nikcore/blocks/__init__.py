"""Rows in blocks, on threads or on Dask."""

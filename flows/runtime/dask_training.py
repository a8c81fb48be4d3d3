from .cluster import on_dask as on_dask

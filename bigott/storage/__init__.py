"""Zarr stores that appear whole or not at all."""

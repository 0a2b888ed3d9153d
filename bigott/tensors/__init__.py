"""Data as chunks with ids."""

"""Coordinates that stand for the matrix of their distances."""

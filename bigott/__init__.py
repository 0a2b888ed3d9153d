"""Optimal Tensor Transport: align two tensors of any order."""

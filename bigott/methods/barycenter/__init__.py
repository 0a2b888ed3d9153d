"""Alternate between a barycenter and its plans: mirror steps from a soft start, then steps to the best vertices."""

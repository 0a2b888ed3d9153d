"""Clusters as the plans of a small barycenter of one tensor."""

"""Align two triplet studies by their geometry and by the questions that both asked."""

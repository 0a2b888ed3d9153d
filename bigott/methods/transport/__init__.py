"""The plans that minimise an objective: mirror steps from a start, then steps to the best vertices."""

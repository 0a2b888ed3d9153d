"""One solver: a start, mirror steps, a finish on the true gradient, and restarts."""

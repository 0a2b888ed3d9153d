"""The one loop that runs every method, with its attempts, checkpoints, progress and interruption."""

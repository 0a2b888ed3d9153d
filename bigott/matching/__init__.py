"""Which item is which: clouds of points, the chances of candidate pairs, and the assignment that follows."""

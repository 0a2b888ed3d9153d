"""Which point is which, from one frame of coordinates in which two spaces lie on top of each other."""

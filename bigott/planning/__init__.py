"""The budget, and the choice of routes, plan layout and device, all from shapes and counts alone."""

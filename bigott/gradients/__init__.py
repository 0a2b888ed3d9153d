"""A file for each gradient route, and the cost model that picks among them."""

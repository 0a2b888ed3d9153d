"""Nearly cheapest flows between points, by auctions from coarse to fine."""

"""`dronenav identify`: what the nominal model of a vehicle misses, learned from its flights."""

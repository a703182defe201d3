"""`dronenav train depth`: the mono ensemble, from the simulator or from the user's recordings."""

"""`dronenav train race`: a policy for one course, or for any."""

"""`dronenav map`: a course, from one lap that was walked or flown by hand."""

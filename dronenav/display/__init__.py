"""What rviz shows. Each view is a plain class that hears topics and draws on request."""

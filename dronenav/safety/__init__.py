"""The supervisor, which decides what reaches the autopilot."""

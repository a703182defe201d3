"""What every stage shares: messages, parameters, the vehicle, rig and course, and networks."""

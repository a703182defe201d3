"""Where the drone is: visual-inertial odometry, and its correction by gates."""

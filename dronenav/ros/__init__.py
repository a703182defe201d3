"""ROS 2: the messages' wire form, which needs no rclpy, and the host that does."""

"""A controller of your own: it flies a circle, under the supervisor's limits and geofence.

ros2 launch dronenav sim.launch.py course:=room external:=controller
python examples/own_controller.py --ros-args -r __ns:=/sim -p use_sim_time:=true
"""

import numpy as np
import rclpy
from dronenav.msg import BodyRateCommand, SupervisorStatus
from nav_msgs.msg import Odometry
from rclpy.node import Node
from scipy.spatial.transform import Rotation

RADIUS, SPEED, HEIGHT = 1.5, 1.5, 1.4


class CircleController(Node):
    def __init__(self):
        super().__init__("circle_controller")
        self.commands = self.create_publisher(BodyRateCommand, "controller/command", 10)
        self.create_subscription(Odometry, "odometry", self.steer, 10)
        self.create_subscription(SupervisorStatus, "supervisor/status", self.follow, 10)
        self.began = None

    def follow(self, status):
        """Proposals are needed all the time, and are flown only in the state `task`."""
        now = status.header.stamp.sec + status.header.stamp.nanosec * 1e-9
        self.began = (self.began or now) if status.state == "task" else None

    def steer(self, odometry):
        pose, twist, stamp = odometry.pose.pose, odometry.twist.twist.linear, odometry.header.stamp
        attitude = Rotation.from_quat([getattr(pose.orientation, axis) for axis in "xyzw"])
        position = np.array([pose.position.x, pose.position.y, pose.position.z])
        velocity = attitude.apply([twist.x, twist.y, twist.z])

        angle = SPEED / RADIUS * (stamp.sec + stamp.nanosec * 1e-9 - self.began) if self.began else 0.0
        wanted = np.array([RADIUS * np.sin(angle), RADIUS * (1 - np.cos(angle)), HEIGHT])
        wanted_velocity = SPEED * np.array([np.cos(angle), np.sin(angle), 0.0])
        force = attitude.inv().apply(6 * (wanted - position) + 4 * (wanted_velocity - velocity) + [0, 0, 9.81])

        command = BodyRateCommand(header=odometry.header, thrust=float(force[2]))
        command.body_rates.x, command.body_rates.y = 8 * np.array([-force[1], force[0]]) / np.linalg.norm(force)
        self.commands.publish(command)


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(CircleController())

# Split-S: seven gates, after the track of the Robotics and Perception Group, University of Zurich.
start: {position: [-5.0, 4.7, 0.61], yaw_deg: -45}
laps: 3
gate_size: {opening: 1.5, outer: 1.98}
gates:
  - {position: [-0.6, -0.86, 3.68], yaw_deg: -20}
  - {position: [9.0, 6.45, 1.05], yaw_deg: 0}
  - {position: [8.85, -3.8, 1.05], yaw_deg: -130}
  - {position: [-4.3, -5.6, 3.4], yaw_deg: 180}
  - {position: [-4.3, -5.6, 1.42], yaw_deg: 0}
  - {position: [4.5, -0.45, 1.05], yaw_deg: 80}
  - {position: [-1.95, 6.81, 1.05], yaw_deg: -150}

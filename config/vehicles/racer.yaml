# A 5-inch racing quadrotor with the mass and thrust of Swift's. SI units; x forward, y left, z up.
mass: 0.87
inertia: [0.0025, 0.0021, 0.0043]
radius: 0.2
drag: [0.26, 0.28, 0.42]
max_body_rates: [10.0, 10.0, 4.0]
command_delay: 0.02
rotors:
  positions: [[-0.0775, -0.1], [0.0775, -0.1], [-0.0775, 0.1], [0.0775, 0.1]]
  yaw_signs: [1, -1, -1, 1]
  max_thrust: 8.75
  torque_per_thrust: 0.022
  time_constant: 0.033

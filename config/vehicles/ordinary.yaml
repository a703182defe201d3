# An 8-inch quadrotor of 1.5 kg, with a thrust of twice its weight. SI units; x forward, y left, z up.
mass: 1.5
inertia: [0.011, 0.011, 0.019]
radius: 0.28
drag: [0.4, 0.4, 0.6]
max_body_rates: [6.0, 6.0, 2.5]
command_delay: 0.02
rotors:
  positions: [[-0.125, -0.125], [0.125, -0.125], [-0.125, 0.125], [0.125, 0.125]]
  yaw_signs: [1, -1, -1, 1]
  max_thrust: 7.36
  torque_per_thrust: 0.016
  time_constant: 0.05

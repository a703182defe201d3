# A room of 10 x 10 m to explore for a minute.
start: {position: [0.0, 0.0, 0.2], yaw_deg: 0}
bounds: {min: [-5.0, -5.0, 0.0], max: [5.0, 5.0, 3.0]}
explore_s: 60

# Forty metres of forest, drawn anew for each seed: trunks of 0.6 m, one to every 25 square metres.
start: {position: [0.0, 0.0, 0.3], yaw_deg: 0}
goal: [55.0, 0.0, 2.0]
forest: {kind: trunks, x: [10.0, 50.0], y: [-20.0, 20.0], area_each: 25.0}

# racer.yaml, with what `dronenav calibrate` measured in a simulated flight behind the simulated betaflight.
# It describes no real drone.
cam0:
  camera_model: pinhole
  resolution: [640, 480]
  intrinsics: [186.0, 186.0, 319.5, 239.5]
  distortion_model: radtan
  distortion_coeffs: [0.0, 0.0, 0.0, 0.0]
  T_imu_cam:
    - [0.0, 0.5, 0.8660254038, 0.06]
    - [-1.0, 0.0, 0.0, 0.05]
    - [0.0, -0.8660254038, 0.5, 0.02]
    - [0.0, 0.0, 0.0, 1.0]
cam1:
  camera_model: pinhole
  resolution: [640, 480]
  intrinsics: [186.0, 186.0, 319.5, 239.5]
  distortion_model: radtan
  distortion_coeffs: [0.0, 0.0, 0.0, 0.0]
  T_imu_cam:
    - [0.0, 0.5, 0.8660254038, 0.06]
    - [-1.0, 0.0, 0.0, -0.05]
    - [0.0, -0.8660254038, 0.5, 0.02]
    - [0.0, 0.0, 0.0, 1.0]
imu0:
  # 0.03 rad/s and 1 m/s^2 per sample at 200 Hz, as with the rotors turning.
  gyroscope_noise_density: 0.00212
  accelerometer_noise_density: 0.0707
  gyroscope_random_walk: 0.00002
  accelerometer_random_walk: 0.003
  T_base_imu:
    - [1.0, 0.0, 0.0, 0.0]
    - [0.0, 1.0, 0.0, 0.0]
    - [0.0, 0.0, 1.0, 0.0]
    - [0.0, 0.0, 0.0, 1.0]
airframe:
  autopilot: betaflight
  thrust: {linear: 5.817, quadratic: 48.732, voltage: 16.43, voltage_exponent: 1.492}
  autopilot_from_imu: [-0.00023, 0.00067, -0.00161]

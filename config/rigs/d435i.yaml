# A simulated RealSense D435i on the nose, tilted up by 10 degrees: two cameras 50 mm apart that see 87 degrees
# across, and an accelerometer that clips at 4 g. A real one needs its own calibration.
cam0:
  camera_model: pinhole
  resolution: [848, 480]
  intrinsics: [446.8, 446.8, 423.5, 239.5]
  distortion_model: radtan
  distortion_coeffs: [0.0, 0.0, 0.0, 0.0]
  T_imu_cam:
    - [0.0, 0.1736481777, 0.9848077530, 0.012]
    - [-1.0, 0.0, 0.0, 0.005]
    - [0.0, -0.9848077530, 0.1736481777, 0.005]
    - [0.0, 0.0, 0.0, 1.0]
cam1:
  camera_model: pinhole
  resolution: [848, 480]
  intrinsics: [446.8, 446.8, 423.5, 239.5]
  distortion_model: radtan
  distortion_coeffs: [0.0, 0.0, 0.0, 0.0]
  T_imu_cam:
    - [0.0, 0.1736481777, 0.9848077530, 0.012]
    - [-1.0, 0.0, 0.0, -0.045]
    - [0.0, -0.9848077530, 0.1736481777, 0.005]
    - [0.0, 0.0, 0.0, 1.0]
imu0:
  gyroscope_noise_density: 0.00212
  accelerometer_noise_density: 0.0707
  gyroscope_random_walk: 0.00002
  accelerometer_random_walk: 0.003
  accelerometer_range: 39.24
  T_base_imu:
    - [1.0, 0.0, 0.0, 0.1]
    - [0.0, 1.0, 0.0, 0.02]
    - [0.0, 0.0, 1.0, 0.0]
    - [0.0, 0.0, 0.0, 1.0]

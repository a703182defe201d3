"""What the three launches take."""

from dataclasses import dataclass
from typing import Literal

from dronenav.core.schema import Schema, setting
from dronenav.graph import IMU, LEFT_IMAGE, RIGHT_IMAGE

_NAMESPACE = "The namespace of every node and topic."
_VEHICLE = "A vehicle file, `racer` or `ordinary`."
_COURSE = "A course file, `split-s`, `forest` or `room`."
_CALIBRATION = "A Kalibr file of the cameras and the IMU."
_FAIL = "SENSOR@SECONDS; several are separated by commas."
_LEARNED = "The file, or the folder of one for each camera, that keeps what mono depth learns."
_STATE_FOLDER = "$XDG_STATE_HOME/dronenav"


@dataclass(frozen=True)
class Launch(Schema):
    namespace: str = setting("", _NAMESPACE)
    vehicle: str = setting("racer", _VEHICLE)
    calibration: str = setting("", _CALIBRATION + " Required.")
    course: str = setting("", _COURSE + " Without one it flies to goals, within 5.5 m of its start.")
    preset: Literal["", "d435i", "t265", "oak-d", "zed", "zed-5.0"] = setting(
        "", "A driver's topics: `d435i`, `t265`, `oak-d`, `zed`, or `zed-5.0` for older ones."
    )
    left_image: str = setting(LEFT_IMAGE, "The left camera's topic.")
    right_image: str = setting(RIGHT_IMAGE, "The right camera's topic.")
    imu: str = setting(IMU, "The IMU's topic, `GYRO+ACCEL` if it has two, or `autopilot` for the autopilot's own.")
    odometry: str = setting("", "A topic of nav_msgs/Odometry to use in place of VIO.")
    depth_image: str = setting("", "A depth camera's topic to use in place of stereo, registered to the left image.")
    speed: float = setting(0.0, "m/s at most. 0 is the policy's own pace in a race, and else 1.", ge=0)
    learned: str = setting("", _LEARNED)
    parameters: str = setting("", "A YAML file of `stage: {parameter: value}`.")
    record: str = setting("", "A new bag to record every topic in.")
    rviz: bool = setting(False, "Start rviz2 too, with the shipped configuration.")
    external: str = setting("", "Stages to leave out, separated by commas, so that your own nodes take their topics.")
    groups: str = setting("", "Stages that share a process, such as `vio+gate_detector,mono_depth+depth_switch`.")
    network: Literal["loopback", "open"] = setting("loopback", "`open` lets anyone on the network see and command it.")


@dataclass(frozen=True)
class Drone(Launch):
    vehicle: str = setting("", _VEHICLE + " Required to fly.")
    autopilot: str = setting("", "Its URL. Without one the stack runs, and can fly nothing.")
    learned: str = setting(_STATE_FOLDER, _LEARNED)
    record: str = setting(f"{_STATE_FOLDER}/flights/$TIME", "The flight recorder's new bag, or `none`.")
    record_limit: float = setting(8.0, "Gigabytes, beyond which the oldest data of this flight make way.", gt=0)
    calibrate: bool = setting(False, "Only listen to the autopilot, to record the calibration flight.")


@dataclass(frozen=True)
class Sim(Launch):
    namespace: str = setting("sim", _NAMESPACE)
    calibration: str = setting("racer", _CALIBRATION)
    course: str = setting("split-s", _COURSE)
    seed: int = setting(0, "Draws the vehicle, the hall and the noise.", ge=0)
    fail: str = setting("", _FAIL)
    autopilot: Literal["", "px4", "ardupilot", "betaflight"] = setting("", "A simulated one to fly through.")


@dataclass(frozen=True)
class Replay(Launch):
    namespace: str = setting("replay", _NAMESPACE)
    calibration: str = setting("", _CALIBRATION + " Without one, that of `input`.")
    input: str = setting("", "A bag or EuRoC folder to play. Without one, it follows another player's /clock.")
    fail: str = setting("", _FAIL)


LAUNCHES: dict[str, type[Launch]] = {"drone": Drone, "sim": Sim, "replay": Replay}

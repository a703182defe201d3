"""The one table of topics and stages. Both hosts and the launch files are built from it.

A stage is a plain class with no ROS, files, threads or clock; only the link has a port. A host calls
the method that the table names for each input, and `tick(now)` at the table's rate. Each call gives an
iterable of messages, or None, and a message's type tells which of the stage's outputs it belongs on.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from dronenav.core import messages as m
from dronenav.core.rig import Side

LEFT_IMAGE, RIGHT_IMAGE, IMU = "camera/left/image_raw", "camera/right/image_raw", "imu"
LEFT_INFO, RIGHT_INFO = "camera/left/camera_info", "camera/right/camera_info"
IMAGE_TOPICS = {Side.LEFT: LEFT_IMAGE, Side.RIGHT: RIGHT_IMAGE}
INFO_TOPICS = {Side.LEFT: LEFT_INFO, Side.RIGHT: RIGHT_INFO}
SENSOR_TOPICS = (LEFT_IMAGE, RIGHT_IMAGE, IMU)
EXTERNAL_ODOMETRY, DEPTH_CAMERA = "external_odometry", "camera/depth/image_raw"
CAMERA_TOPICS = (LEFT_IMAGE, RIGHT_IMAGE, DEPTH_CAMERA)
GYROSCOPE, ACCELEROMETER = "imu/gyro", "imu/accel"
INPUT_TOPICS = (*SENSOR_TOPICS, GYROSCOPE, ACCELEROMETER, DEPTH_CAMERA, EXTERNAL_ODOMETRY)
GROUND_TRUTH, DIAGNOSTICS, FRAMES = "sim/ground_truth", "/diagnostics", "frames"


@dataclass(frozen=True)
class Topic:
    message: type[m.Message]
    frame: str = ""
    child_frame: str = ""


TOPICS = {
    LEFT_IMAGE: Topic(m.Image, "camera_left"),
    RIGHT_IMAGE: Topic(m.Image, "camera_right"),
    LEFT_INFO: Topic(m.CameraInfo, "camera_left"),
    RIGHT_INFO: Topic(m.CameraInfo, "camera_right"),
    IMU: Topic(m.ImuSample, "imu"),
    GYROSCOPE: Topic(m.ImuSample, "imu"),
    ACCELEROMETER: Topic(m.ImuSample, "imu"),
    DEPTH_CAMERA: Topic(m.Depth, "camera_left"),
    EXTERNAL_ODOMETRY: Topic(m.Odometry, "odom", "imu"),
    "stereo/depth": Topic(m.Depth, "camera_depth"),
    "stereo/stddev": Topic(m.DepthStddev, "camera_depth"),
    "stereo/status": Topic(m.DepthStatus, "camera_depth"),
    "mono/depth": Topic(m.Depth, "camera_depth"),
    "mono/stddev": Topic(m.DepthStddev, "camera_depth"),
    "mono/status": Topic(m.DepthStatus, "camera_depth"),
    "depth/image": Topic(m.Depth, "camera_depth"),
    "depth/stddev": Topic(m.DepthStddev, "camera_depth"),
    "depth/status": Topic(m.DepthStatus, "camera_depth"),
    "depth/camera_info": Topic(m.CameraInfo, "camera_depth"),
    "gates/detections": Topic(m.GateDetections),  # In the frame of the camera that saw them.
    "vio/odometry": Topic(m.Odometry, "odom", "base_link"),
    "vio/landmarks": Topic(m.Landmarks, "odom"),
    "vio/imu_bias": Topic(m.ImuBias, "imu"),
    "vio/camera_clock": Topic(m.CameraClock, "imu"),
    "odometry": Topic(m.Odometry, "map", "base_link"),
    "controller/command": Topic(m.BodyRateCommand, "base_link"),
    "controller/finished": Topic(m.TaskFinished),
    "command": Topic(m.BodyRateCommand, "base_link"),
    "supervisor/status": Topic(m.SupervisorStatus),
    "goal_pose": Topic(m.Goal),
    "waypoints": Topic(m.Waypoints),
    "autopilot/status": Topic(m.AutopilotStatus),
    "autopilot/imu": Topic(m.ImuSample, "base_link"),
    DIAGNOSTICS: Topic(m.Diagnosis),
    FRAMES: Topic(m.Diagnosis),  # For each camera, the stamps of the images that a stage has lately been given.
    "markers": Topic(m.Markers, "map"),
    "display/camera": Topic(m.Picture, "camera_left"),
    "display/depth": Topic(m.Cloud, "camera_depth"),
    "/tf": Topic(m.Transforms),
    "/tf_static": Topic(m.Transforms),
    GROUND_TRUTH: Topic(m.Odometry, "map", "base_link"),
}


@dataclass(frozen=True)
class Stage:
    path: str
    """`module:Class`. The class has a `Parameters` dataclass, and takes one as its first argument."""
    inputs: dict[str, str]
    """The method that receives each topic."""
    outputs: tuple[str, ...]
    takes: tuple[str, ...] = ()
    """Keyword arguments of the class, from rig, vehicle and course."""
    networks: dict[str, str] = field(default_factory=dict)
    """The kinds that the class takes and keeps as `networks`, each with the parameter that names its file."""
    needs: tuple[str, ...] = ()
    """The topics without which the stage has nothing to say, or `autopilot`."""
    unless: str = ""
    """An input that stands in for it."""
    learns: bool = False
    """Whether it is a `core.lessons.Learner`."""
    tick_hz: int = 0
    woken_by: str = ""
    """An input after which a drone's host ticks at once, so that no image waits for a timer."""
    services: tuple[str, ...] = ()
    """Methods that users call. Each takes the time and gives a Reply."""

    def topic_of(self, message: m.Message) -> str:
        return next(topic for topic in self.outputs if TOPICS[topic].message is type(message))


_CAMERAS = {LEFT_IMAGE: "on_left", RIGHT_IMAGE: "on_right"}

# Each stage comes after those that it needs.
STAGES = {
    "imu_input": Stage(
        "dronenav.estimation.imu_input:ImuInput",
        inputs={GYROSCOPE: "on_gyroscope", ACCELEROMETER: "on_accelerometer"},
        outputs=(IMU,),
        needs=(GYROSCOPE, ACCELEROMETER),
    ),
    "vio": Stage(
        "dronenav.estimation.vio:Vio",
        inputs={**_CAMERAS, IMU: "on_imu"},
        outputs=("vio/odometry", "vio/landmarks", "vio/imu_bias", "vio/camera_clock", DIAGNOSTICS),
        takes=("rig",),
        needs=(LEFT_IMAGE, IMU),
        unless=EXTERNAL_ODOMETRY,
    ),
    "odometry_input": Stage(
        "dronenav.estimation.external:OdometryInput",
        inputs={EXTERNAL_ODOMETRY: "on_odometry"},
        outputs=("vio/odometry", DIAGNOSTICS),
        takes=("rig",),
        needs=(EXTERNAL_ODOMETRY,),
    ),
    "gate_detector": Stage(
        "dronenav.gates.detector:GateDetector",
        inputs=_CAMERAS,
        outputs=("gates/detections",),
        takes=("rig", "course"),
        networks={"gates": "model"},
        needs=(LEFT_IMAGE,),
    ),
    "state_fusion": Stage(
        "dronenav.estimation.fusion:StateFusion",
        inputs={
            IMU: "on_imu",
            "vio/odometry": "on_vio",
            "vio/imu_bias": "on_bias",
            "vio/camera_clock": "on_clock",
            "gates/detections": "on_gates",
        },
        outputs=("odometry", "/tf"),
        takes=("rig", "course"),
        needs=("vio/odometry",),
    ),
    "stereo_depth": Stage(
        "dronenav.depth.stereo:StereoDepth",
        inputs=_CAMERAS,
        outputs=("stereo/depth", "stereo/stddev", "stereo/status"),
        takes=("rig",),
        needs=(LEFT_IMAGE,),
        unless=DEPTH_CAMERA,
    ),
    "depth_input": Stage(
        "dronenav.depth.camera_input:DepthInput",
        inputs={DEPTH_CAMERA: "on_depth"},
        outputs=("stereo/depth", "stereo/stddev", "stereo/status"),
        takes=("rig",),
        needs=(DEPTH_CAMERA,),
    ),
    "mono_depth": Stage(
        "dronenav.depth.mono:MonoDepth",
        inputs={
            **_CAMERAS,
            "vio/odometry": "on_odometry",
            "vio/landmarks": "on_landmarks",
            "vio/camera_clock": "on_clock",
            "stereo/depth": "on_lesson",
            "stereo/stddev": "on_lesson",
        },
        outputs=("mono/depth", "mono/stddev", "mono/status"),
        takes=("rig",),
        networks={"depth": "model"},
        learns=True,
        needs=(LEFT_IMAGE,),
    ),
    "depth_switch": Stage(
        "dronenav.depth.switch:DepthSwitch",
        inputs={
            "stereo/depth": "on_stereo",
            "stereo/stddev": "on_stereo",
            "stereo/status": "on_stereo",
            "mono/depth": "on_mono",
            "mono/stddev": "on_mono",
            "mono/status": "on_mono",
        },
        outputs=("depth/image", "depth/stddev", "depth/status", "depth/camera_info"),
        takes=("rig",),
        needs=("mono/depth",),
    ),
    "controller": Stage(
        "dronenav.control.controller:Controller",
        inputs={
            "odometry": "on_odometry",
            "vio/camera_clock": "on_clock",
            "depth/image": "on_depth",
            "depth/stddev": "on_depth",
            "supervisor/status": "on_status",
        },
        outputs=("controller/command", "controller/finished"),
        takes=("vehicle", "rig", "course"),
        networks={"race": "model", "avoid": "avoidance_model"},
        needs=("odometry",),
        tick_hz=50,
        woken_by="depth/stddev",
    ),
    "supervisor": Stage(
        "dronenav.safety.supervisor:Supervisor",
        inputs={
            IMU: "on_imu",
            "vio/imu_bias": "on_bias",
            "autopilot/imu": "on_autopilot_imu",
            "odometry": "on_odometry",
            "controller/command": "on_report",
            "gates/detections": "on_report",
            "depth/status": "on_report",
            "autopilot/status": "on_report",
            "controller/finished": "on_finished",
            "goal_pose": "on_goal",
            "waypoints": "on_waypoints",
        },
        outputs=("command", "supervisor/status"),
        takes=("vehicle", "rig", "course"),
        needs=("odometry",),
        tick_hz=100,
        woken_by="controller/command",
        services=("start", "hold", "land", "abort"),
    ),
    "link": Stage(
        "dronenav.autopilot.link:Link",
        inputs={"command": "on_command", IMU: "on_imu"},
        outputs=("autopilot/status", "autopilot/imu"),
        takes=("rig",),
        needs=("autopilot",),
        tick_hz=250,
        woken_by="command",
    ),
}


@dataclass(frozen=True)
class View:
    """Like a stage, but it gives a message only when `draw(now)` is called."""

    path: str
    inputs: dict[str, str]
    takes: tuple[str, ...] = ()


VIEWS = {
    "markers": View(
        "dronenav.display.markers:MarkerView",
        {
            "odometry": "on_odometry",
            "gates/detections": "on_gates",
            "depth/status": "on_depth",
            "supervisor/status": "on_status",
        },
        takes=("vehicle", "rig", "course"),
    ),
    "display/camera": View("dronenav.display.pictures:CameraView", {**_CAMERAS, "gates/detections": "on_gates"}),
    "display/depth": View(
        "dronenav.display.pictures:DepthView", {"depth/image": "on_depth", "depth/stddev": "on_depth"}, takes=("rig",)
    ),
}


def runnable_stages(available: Collection[str]) -> list[str]:
    """The stages that can run, given these input topics and, if it is among them, `autopilot`."""
    known, names = set(available), []
    for name, stage in STAGES.items():
        if known.issuperset(stage.needs) and stage.unless not in known:
            names.append(name)
            known.update(stage.outputs)
    return names

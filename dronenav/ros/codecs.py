"""One codec for each kind of message. rclpy is handed the same bytes that go into bags."""

from collections.abc import Callable
from dataclasses import astuple, fields
from typing import Any, NamedTuple

import numpy as np
from rosbags.serde import SerdeError

from dronenav.core import messages as m
from dronenav.core.course import Task
from dronenav.core.rig import Side
from dronenav.geometry.arrays import Array
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose
from dronenav.graph import IMAGE_TOPICS, TOPICS, Topic
from dronenav.ros import wire
from dronenav.ros.display_codecs import marker_fields
from dronenav.ros.wire import MalformedMessageError, make, read_pose, read_stamp, read_vector

_FLOAT32 = 7  # In sensor_msgs/PointField.
_OK, _WARN = 0, 1  # In diagnostic_msgs/DiagnosticStatus.
_SIDE_OF_FRAME = {TOPICS[topic].frame: side for side, topic in IMAGE_TOPICS.items()}


def ros_type(topic: str) -> str:
    return _CODECS[TOPICS[topic].message].ros_type.replace("/", "/msg/")


def encode(topic: str, message: m.Message) -> bytes:
    codec = _CODECS[type(message)]
    return wire.serialise(make(codec.ros_type, *codec.fields(message, TOPICS[topic])))


def decode(topic: str, data: bytes) -> Any:
    try:
        return from_wire(topic, wire.typestore().deserialize_cdr(data, ros_type(topic)))
    except (SerdeError, ValueError) as error:
        raise MalformedMessageError(str(error)) from error


def from_wire(topic: str, ros_message: Any) -> Any:
    kind = TOPICS[topic].message
    read = _CODECS[kind].read
    assert read, f"only rviz reads {topic}"
    return kind(*read(ros_message))


def _header(message: m.Message, topic: Topic) -> Any:
    return wire.header(message.stamp, topic.frame)


def _imu_fields(sample: m.ImuSample, topic: Topic) -> tuple[Any, ...]:
    no_orientation = make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0), np.array([-1.0] + [0.0] * 8)
    gyro, accelerometer = (variance * np.eye(3).ravel() for variance in sample.variances)
    rates, force = wire.vector(sample.angular_velocity), wire.vector(sample.acceleration)
    return _header(sample, topic), *no_orientation, rates, gyro, force, accelerometer


def _read_imu(imu: Any) -> tuple[Any, ...]:
    variances = float(imu.angular_velocity_covariance[0]), float(imu.linear_acceleration_covariance[0])
    return read_stamp(imu.header), read_vector(imu.angular_velocity), read_vector(imu.linear_acceleration), variances


def _pixel_fields(pixels: Array, encoding: str) -> tuple[Any, ...]:
    rows = np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1)
    return *pixels.shape[:2], encoding, 0, rows.shape[1], rows.ravel()


def _image_fields(image: m.Image, topic: Topic) -> tuple[Any, ...]:
    return _header(image, topic), *_pixel_fields(image.pixels, "mono8")


def _read_image(image: Any) -> tuple[Any, ...]:
    from dronenav.ros.images import grey_of  # So that the supervisor's process loads no OpenCV.

    return read_stamp(image.header), grey_of(image)


def _depth_fields(depth: m.Depth, topic: Topic) -> tuple[Any, ...]:
    return _header(depth, topic), *_pixel_fields(np.asarray(depth.metres, "<f4"), "32FC1")


def _read_depth(image: Any) -> tuple[Any, ...]:
    from dronenav.ros.images import metres_of

    return read_stamp(image.header), metres_of(image)


def _camera_info_fields(info: m.CameraInfo, topic: Topic) -> tuple[Any, ...]:
    camera = info.camera
    if camera.model == "equidistant":
        model, count = "equidistant", 4
    else:
        model, count = ("rational_polynomial", 8) if len(camera.distortion) > 5 else ("plumb_bob", 5)
    distortion = np.array([*camera.distortion, *[0.0] * 8][:count])
    matrices = camera.matrix.ravel(), np.eye(3).ravel(), (camera.matrix @ np.eye(3, 4)).ravel()
    whole_image = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    return _header(info, topic), camera.height, camera.width, model, distortion, *matrices, 0, 0, whole_image


def _read_camera_info(info: Any) -> tuple[Any, ...]:
    k, distortion = (info.k, info.d) if hasattr(info, "k") else (info.K, info.D)  # ROS 1 has capitals.
    if info.distortion_model not in ("equidistant", "plumb_bob", "rational_polynomial", ""):
        raise MalformedMessageError(f"the distortion model '{info.distortion_model}' is not supported")
    model: Any = "equidistant" if info.distortion_model == "equidistant" else "radtan"
    fx, _, cx, _, fy, cy = k[:6].tolist()
    return read_stamp(info.header), Camera(info.width, info.height, fx, fy, cx, cy, model, tuple(distortion.tolist()))


def _odometry_fields(odometry: m.Odometry, topic: Topic) -> tuple[Any, ...]:
    twist = make("geometry_msgs/Twist", wire.vector(odometry.velocity), wire.vector(odometry.angular_velocity))
    return (
        _header(odometry, topic),
        topic.child_frame,
        make("geometry_msgs/PoseWithCovariance", wire.pose(odometry.pose), odometry.pose_covariance.ravel()),
        make("geometry_msgs/TwistWithCovariance", twist, odometry.twist_covariance.ravel()),
    )


def _read_odometry(odometry: Any) -> tuple[Any, ...]:
    pose, twist = odometry.pose, odometry.twist
    return (
        read_stamp(odometry.header),
        read_pose(pose.pose.orientation, pose.pose.position),
        read_vector(twist.twist.linear),
        read_vector(twist.twist.angular),
        pose.covariance.reshape(6, 6),
        twist.covariance.reshape(6, 6),
    )


def _cloud_fields(cloud: m.Landmarks | m.Cloud, topic: Topic) -> tuple[Any, ...]:
    (count, width), data = cloud.points.shape, cloud.points.astype("<f4").ravel().view(np.uint8)
    names = ("x", "y", "z", "uncertainty")[:width]
    layout = [make("sensor_msgs/PointField", name, 4 * index, _FLOAT32, 1) for index, name in enumerate(names)]
    return _header(cloud, topic), 1, count, layout, False, 4 * width, len(data), data, True


def _read_landmarks(cloud: Any) -> tuple[Any, ...]:
    return read_stamp(cloud.header), cloud.data.view("<f4").reshape(-1, 3).astype(float)


def _gate_fields(detections: m.GateDetections, _: Topic) -> tuple[Any, ...]:
    columns = np.dstack([detections.corners, detections.stddev]).transpose(0, 2, 1).astype(np.float32, order="C")
    gates = [make("dronenav/Gate", *gate, sure) for gate, sure in zip(columns, detections.confidence, strict=True)]
    return _header(detections, TOPICS[IMAGE_TOPICS[detections.side]]), gates


def _read_gates(detections: Any) -> tuple[Any, ...]:
    gates = np.array([[gate.x, gate.y, gate.stddev] for gate in detections.gates], float).reshape(-1, 3, 4)
    side = _SIDE_OF_FRAME.get(detections.header.frame_id, Side.LEFT)
    confidence = np.array([gate.confidence for gate in detections.gates], float)
    return read_stamp(detections.header), side, gates[:, :2].transpose(0, 2, 1), confidence, gates[:, 2]


def _diagnosis_fields(diagnosis: m.Diagnosis, topic: Topic) -> tuple[Any, ...]:
    pairs = [make("diagnostic_msgs/KeyValue", key, str(value)) for key, value in diagnosis.figures.items()]
    summary = _WARN if diagnosis.fault else _OK, diagnosis.subject, diagnosis.fault or "running"
    return _header(diagnosis, topic), [make("diagnostic_msgs/DiagnosticStatus", *summary, "dronenav", pairs)]


def _read_diagnosis(array: Any) -> tuple[Any, ...]:
    if not array.status:
        raise MalformedMessageError("it holds no status")
    status = array.status[0]
    figures = {pair.key: pair.value for pair in status.values}
    return read_stamp(array.header), status.name, "" if status.level == _OK else status.message, figures


def _transform_fields(transforms: m.Transforms, _: Topic) -> tuple[Any, ...]:
    stamped = []
    for (parent, child), pose in transforms.poses.items():
        transform = make("geometry_msgs/Transform", wire.vector(pose.position), wire.quaternion(pose.rotation))
        stamped.append(make("geometry_msgs/TransformStamped", wire.header(transforms.stamp, parent), child, transform))
    return (stamped,)


def _read_transforms(tf: Any) -> tuple[Any, ...]:
    poses = {
        (one.header.frame_id, one.child_frame_id): read_pose(one.transform.rotation, one.transform.translation)
        for one in tf.transforms
    }
    return max((read_stamp(one.header) for one in tf.transforms), default=0), poses


def _waypoint_fields(waypoints: m.Waypoints, _: Topic) -> tuple[Any, ...]:
    header = wire.header(waypoints.stamp, waypoints.frame)
    poses = (wire.pose(Pose(position=position)) for position in waypoints.positions)
    return header, [make("geometry_msgs/PoseStamped", header, pose) for pose in poses]


def _read_waypoints(path: Any) -> tuple[Any, ...]:
    positions = np.reshape([read_vector(stamped.pose.position) for stamped in path.poses], (-1, 3))
    return read_stamp(path.header), path.header.frame_id, positions


class _Codec(NamedTuple):
    ros_type: str
    fields: Callable[[Any, Topic], tuple[Any, ...]]
    """The ROS message's fields, from ours."""
    read: Callable[[Any], tuple[Any, ...]] | None = None
    """Our message's fields, from the ROS one."""


_CODECS: dict[type[m.Message], _Codec] = {
    m.ImuSample: _Codec("sensor_msgs/Imu", _imu_fields, _read_imu),
    m.ImuBias: _Codec("sensor_msgs/Imu", _imu_fields, _read_imu),
    m.Image: _Codec("sensor_msgs/Image", _image_fields, _read_image),
    m.Depth: _Codec("sensor_msgs/Image", _depth_fields, _read_depth),
    m.DepthStddev: _Codec("sensor_msgs/Image", _depth_fields, _read_depth),
    m.CameraInfo: _Codec("sensor_msgs/CameraInfo", _camera_info_fields, _read_camera_info),
    m.Odometry: _Codec("nav_msgs/Odometry", _odometry_fields, _read_odometry),
    m.Landmarks: _Codec("sensor_msgs/PointCloud2", _cloud_fields, _read_landmarks),
    m.Cloud: _Codec("sensor_msgs/PointCloud2", _cloud_fields),
    m.Markers: _Codec("visualization_msgs/MarkerArray", marker_fields),
    m.Picture: _Codec(
        "sensor_msgs/Image", lambda ours, topic: (_header(ours, topic), *_pixel_fields(ours.pixels, "bgr8"))
    ),
    m.GateDetections: _Codec("dronenav/GateDetections", _gate_fields, _read_gates),
    m.Transforms: _Codec("tf2_msgs/TFMessage", _transform_fields, _read_transforms),
    m.Diagnosis: _Codec("diagnostic_msgs/DiagnosticArray", _diagnosis_fields, _read_diagnosis),
    m.CameraClock: _Codec(
        "sensor_msgs/TimeReference",
        lambda ours, topic: (_header(ours, topic), wire.time(ours.image_stamp), "camera"),
        lambda ros: (read_stamp(ros.header), wire.read_time(ros.time_ref)),
    ),
    m.BodyRateCommand: _Codec(
        "dronenav/BodyRateCommand",
        lambda ours, topic: (_header(ours, topic), ours.thrust, wire.vector(ours.body_rates)),
        lambda ros: (read_stamp(ros.header), ros.thrust, read_vector(ros.body_rates)),
    ),
    m.DepthStatus: _Codec(
        "dronenav/DepthStatus",
        lambda ours, topic: (_header(ours, topic), ours.source.value, ours.reason, ours.mono_error, ours.usable),
        lambda ros: (read_stamp(ros.header), m.DepthSource(ros.source), ros.reason, ros.mono_error, ros.usable),
    ),
    m.SupervisorStatus: _Codec(
        "dronenav/SupervisorStatus",
        lambda ours, topic: (
            _header(ours, topic),
            ours.state.value,
            ours.reason,
            ours.task.value,
            wire.vector(ours.goal),
        ),
        lambda ros: (
            read_stamp(ros.header),
            m.FlightState(ros.state),
            ros.reason,
            Task(ros.task),
            read_vector(ros.goal),
        ),
    ),
    m.AutopilotStatus: _Codec(
        "dronenav/AutopilotStatus",
        lambda ours, topic: (_header(ours, topic), *astuple(ours)[1:]),
        lambda ros: (read_stamp(ros.header), *(getattr(ros, field.name) for field in fields(m.AutopilotStatus)[1:])),
    ),
    m.Goal: _Codec(
        "geometry_msgs/PoseStamped",
        lambda ours, _: (wire.header(ours.stamp, ours.frame), wire.pose(Pose(position=ours.position))),
        lambda ros: (read_stamp(ros.header), ros.header.frame_id, read_vector(ros.pose.position)),
    ),
    m.Waypoints: _Codec("nav_msgs/Path", _waypoint_fields, _read_waypoints),
    m.TaskFinished: _Codec(
        "std_msgs/Header", lambda ours, _: (wire.time(ours.stamp), ""), lambda ros: (read_stamp(ros),)
    ),
}

"""The fields of what only rviz reads."""

from typing import Any

import numpy as np

from dronenav.core.messages import Markers
from dronenav.geometry.pose import Pose
from dronenav.graph import Topic
from dronenav.ros import wire
from dronenav.ros.wire import make

_LINE_LIST, _TEXT, _ADD, _DELETE = 5, 9, 0, 2  # In visualization_msgs/Marker.


def marker_fields(markers: Markers, topic: Topic) -> tuple[Any, ...]:
    header, no_bytes = wire.header(markers.stamp, topic.frame), np.empty(0, np.uint8)
    no_texture: tuple[Any, ...] = "", make("sensor_msgs/CompressedImage", header, "", no_bytes), []
    no_mesh = "", make("visualization_msgs/MeshFile", "", no_bytes), False
    drawn = []
    for name, points, colour, size, text in markers.items:
        pose, lines = (Pose(position=points[0]), []) if text else (Pose(), points.tolist())
        identity = header, name, 0, _TEXT if text else _LINE_LIST, _ADD if len(points) else _DELETE, wire.pose(pose)
        look = (
            wire.vector(np.array([0, 0, size] if text else [size, 0, 0], float)),
            make("std_msgs/ColorRGBA", *colour, 1.0),
        )
        shape: tuple[Any, ...] = (
            make("builtin_interfaces/Duration", 0, 0),
            False,
            [make("geometry_msgs/Point", *end) for end in lines],
            [],
        )
        drawn.append(make("visualization_msgs/Marker", *identity, *look, *shape, *no_texture, text, *no_mesh))
    return (drawn,)

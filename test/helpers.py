from collections import defaultdict

import numpy as np
from evo.core import metrics, sync
from evo.core.trajectory import PoseTrajectory3D
from evo.tools.file_interface import read_tum_trajectory_file
from hypothesis import strategies as st
from rosbags.rosbag2 import Writer

from dronenav.core.messages import SECOND
from dronenav.core.pose_history import PoseHistory
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector
from dronenav.recording.bag_reader import BagReader
from dronenav.ros import codecs, wire

vectors = st.tuples(*[st.floats(-3, 3)] * 3).map(np.array)
poses = st.builds(Pose, vectors.map(rotation_from_vector), vectors)


def read_bag(path, *topics):
    """Our messages, by topic."""
    messages = defaultdict(list)
    names = {"/" + topic.lstrip("/"): topic for topic in topics}
    for name, ros_message in BagReader(path).read(names):
        messages[names[name]].append(codecs.from_wire(names[name], ros_message))
    return messages


def write_bag(path, entries):
    """A bag in SQLite, as another tool might write it, from (topic, log time, ROS message)."""
    connections = {}
    with Writer(path, version=8) as bag:
        for topic, time, message in entries:
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, message.__msgtype__, typestore=wire.typestore())
            bag.write(connections[topic], time, wire.serialise(message))
    return path


def as_ros(topic, message):
    return wire.typestore().deserialize_cdr(codecs.encode(topic, message), codecs.ros_type(topic))


def history_of(odometry):
    history = PoseHistory(len(odometry))
    for message in odometry:
        history.add(message.stamp, message.pose)
    return history


def position_errors(estimates, truth):
    history = history_of(truth)
    known = [one for one in estimates if history.at(one.stamp)]
    return np.array([np.linalg.norm(one.pose.position - history.at(one.stamp).position) for one in known])


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def ate(odometry, truth_file):
    stamps = np.array([message.stamp for message in odometry]) / SECOND
    estimate = PoseTrajectory3D(poses_se3=[message.pose.matrix for message in odometry], timestamps=stamps)
    truth, estimate = sync.associate_trajectories(read_tum_trajectory_file(truth_file), estimate)
    estimate.align(truth)
    error = metrics.APE(metrics.PoseRelation.translation_part)
    error.process_data((truth, estimate))
    return error.get_statistic(metrics.StatisticsType.rmse)

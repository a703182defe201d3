from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dronenav.core.messages import Image
from dronenav.core.rig import Side
from dronenav.core.stereo_input import StereoInput

PERIOD = 33_000_000
SCENES = np.random.default_rng(0).integers(0, 255, (20, 120, 160), np.uint8).repeat(4, 1).repeat(4, 2)


def feed(rig, arrivals):
    cameras = StereoInput(rig)
    return [cameras.add(side, Image(index * PERIOD + skew, SCENES[index])) for side, index, skew in arrivals]


def test_images_pair_in_either_order_and_a_little_apart(setup):
    released = feed(setup.rig, [(Side.LEFT, 1, 0), (Side.RIGHT, 1, 900), (Side.RIGHT, 2, -900), (Side.LEFT, 2, 0)])
    assert [[(frame.stamp, len(frame.images)) for frame in frames] for frames in released] == [
        [],
        [(PERIOD, 2)],
        [],
        [(2 * PERIOD, 2)],
    ]


def test_a_dead_camera_delays_one_frame_and_is_used_again_when_it_returns(setup):
    left, right = Side
    arrivals = [(left, 1), (left, 2), (left, 3), (right, 3), (left, 4), (right, 4)]
    released = feed(setup.rig, [(*arrival, 0) for arrival in arrivals])
    assert [len(frames) for frames in released] == [0, 2, 1, 0, 0, 1]
    assert released[2][0].fault == "the right camera sends no images"
    assert released[-1][0].fault == ""


@given(st.lists(st.sampled_from(["L", "R", "LR", "RL", ""]), max_size=18))
def test_every_instant_gives_one_frame_in_order(setup, pattern):
    arrivals = [(Side.LEFT if c == "L" else Side.RIGHT, i, 0) for i, sent in enumerate([*pattern, "LR"]) for c in sent]
    stamps = [frame.stamp for frames in feed(setup.rig, arrivals) for frame in frames]
    assert stamps == sorted({index * PERIOD for _, index, _ in arrivals})


def test_blank_frozen_and_wrongly_sized_images_are_named(setup):
    cameras, faults = StereoInput(setup.rig), []
    noise = np.random.default_rng(0).integers(0, 255, (480, 640), np.uint8)
    for index, pixels in enumerate([SCENES[0], SCENES[0], SCENES[1] // 64, SCENES[2][:240, :320], noise], start=1):
        cameras.add(Side.LEFT, Image(index * PERIOD, pixels))
        (frame,) = cameras.add(Side.RIGHT, Image(index * PERIOD, SCENES[index]))
        faults.append(frame.fault.removeprefix("the left camera "))
        assert (Side.LEFT in frame.images) == (not frame.fault)
    assert faults == [
        "",
        "is frozen",
        "is blank",
        "sends 320x240 images but is calibrated for 640x480",
        "shows only noise",
    ]


def test_a_lone_camera_may_repeat_a_frame_once_but_not_twice(setup):
    cameras = StereoInput(replace(setup.rig, cameras={Side.LEFT: setup.rig.cameras[Side.LEFT]}))
    frames = [cameras.add(Side.LEFT, Image(n * PERIOD, SCENES[scene]))[0] for n, scene in enumerate([0, 0, 1, 1, 1])]
    assert [(len(frame.images), frame.repeated) for frame in frames] == [(1, 0), (1, 1), (1, 0), (1, 1), (0, 0)]
